// The photos that are chosen for a country and not yet sent. A draft is a list of {file, name, kind}.

import { call } from "./api.js";
import { byId, fill, make, tell } from "./dom.js";
import { acceptFiles } from "./files.js";
import { KINDS, capital, kindName } from "./words.js";

let draft = [], previews = Promise.resolve();

const lists = new Map(Object.entries(KINDS).map(([kind, [, several, meaning]]) => {
  const input = make("input", { type: "file", multiple: true });
  const box = make("label.drop", make("b", capital(several)), make("span", meaning), input), list = make("ul.chosen");
  acceptFiles(box, (files) => take(files, kind));
  byId("picker").append(make(`div.kind.${kind}`, box, list));
  return [kind, list];
}));

const folderOf = ({ name }) => name.split("/").slice(0, -1).join("/");

/** A support folder may be dropped whole, and its prints must not be taken for real cards. */
function take(files, box) {
  const named = files.map((file) => ({ ...file, kind: kindOfFolder(folderOf(file)) }));
  // Beside folders of known kinds, one of another name may hold anything.
  const sorted = named.some(({ kind }) => kind) ? named : named.map((photo) => ({ ...photo, kind: box }));
  draft.push(...sorted.filter(({ kind }) => kind));
  showDraft(draft);
  const lines = new Set(sorted.map((photo) => (photo.kind
    ? `${folderOf(photo) || "Loose photos"}: put under “${capital(kindName(photo.kind))}”.`
    : `${photo.name}: left out, since its folder does not say what it shows.`)));
  if (sorted.some(({ kind }) => kind !== box)) tell("warn", "The names of the folders decided where these went.", [...lines]);
  else if (lines.size > 1) tell("warn", "Several folders went into one box. Check that they all belong there.", [...lines]);
}

/** None if the folders of the path disagree. */
function kindOfFolder(path) {
  const kinds = Object.keys(KINDS).filter((kind) => path.split("/").some((folder) => KINDS[kind][3].test(folder)));
  return kinds.length === 1 ? kinds[0] : undefined;
}

export function showDraft(photos) {
  draft = photos;
  for (const [kind, list] of lists) fill(list, draft.filter((photo) => photo.kind === kind).map(tile));
}

export function discard(photos, from) {
  for (const photo of photos.filter((each) => from.includes(each))) {
    from.splice(from.indexOf(photo), 1);
    URL.revokeObjectURL(photo.url);
  }
  showDraft(draft);
}

function tile(photo) {
  if (photo.tile) return photo.tile;
  const image = make("img", { src: photo.url = URL.createObjectURL(photo.file), alt: "" });
  // Most browsers cannot show HEIC or TIFF. The service can, and is asked for one at a time.
  image.addEventListener("error", () => {
    previews = previews.then(() => call("POST", "preview", {}, photo.file)).then(
      ({ picture }) => { image.src = picture; },
      () => image.replaceWith(make("span.unreadable", "Cannot be read")),
    );
  }, { once: true });
  const onclick = () => {
    lists.get(photo.kind).previousSibling.querySelector("input").focus();
    discard([photo], draft);
  };
  const ariaLabel = `Take ${photo.name} out of the ${kindName(photo.kind)}`;
  const remove = make("button", { type: "button", ariaLabel, onclick }, "×");
  return photo.tile = make("li", { title: photo.name }, image, make("small", photo.name.split("/").pop()), remove);
}

/** The form to send, the number of each kind, and the file's name for what the service will call each photo. */
export function packed(photos) {
  const form = new FormData(), counts = {}, names = new Map();
  for (const { file, name, kind } of photos) {
    form.append(kind, file, "photo");
    counts[kind] = (counts[kind] ?? 0) + 1;
    names.set(`${kind} ${counts[kind]}`, name);
  }
  return { form, counts, names };
}
