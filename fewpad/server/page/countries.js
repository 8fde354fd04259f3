// The list of countries, and the one that is open: what it holds, and the photos that an administrator gives it.

import { events, known } from "./api.js";
import { change } from "./changes.js";
import { byId, confirmed, fill, make, tell } from "./dom.js";
import { showHistory, unchangedVersion } from "./history.js";
import { discard, packed, showDraft } from "./picker.js";
import { offerProposal } from "./proposal.js";
import { guard } from "./unsaved.js";
import { counted, kindName, photos } from "./words.js";

const MAX_LISTED = 200;
const drafts = new Map(); // by country; "" is the new one. A draft outlives its country, and can register it again

let openName = "", sending = null;

const folded = (name) => name.normalize().toLowerCase();
const find = (name) => known.countries.find((country) => folded(country.name) === folded(name));
const draftOf = (name) => drafts.get(name) ?? drafts.set(name, []).get(name);
const pathOf = (name) => `countries/${encodeURIComponent(name)}`;
const orphans = () => [...drafts.keys()].filter((name) => name && draftOf(name).length && !find(name));

function open(name) {
  openName = name;
  render();
  byId("country-title").focus();
}

function renderList() {
  const entries = [
    ...orphans().map((name) => [name, `No longer registered. ${photos(draftOf(name).length)} chosen`]),
    ...known.countries.map(({ name, shots }) => [name, counted(shots)]),
  ];
  const found = entries.filter(([name]) => folded(name).includes(folded(byId("search").value.trim())));
  const rows = found.slice(0, MAX_LISTED).map(([name, contents]) => make("li", make(
    "button",
    { ariaCurrent: String(name === openName), onclick: () => { tell(); open(name); } },
    make("span.grow", make("b", name), make("small", contents)),
  )));
  const rest = found.length > MAX_LISTED ? `${found.length - MAX_LISTED} more. Search to find them.` : !found.length && "None yet.";
  fill(byId("country-list"), rows, rest && make("li.hint", entries.length && !found.length ? "None found." : rest));
}

function render() {
  const country = find(openName) ?? (known.isAdmin ? undefined : known.countries[0]);
  if (!orphans().includes(openName)) openName = country?.name ?? "";
  renderList();
  byId("country").dataset.state = country ? "registered" : openName ? "removed" : "new";
  byId("country").hidden = !country && !known.isAdmin;
  fill(byId("country-title"), openName || "New country");
  fill(byId("submit"), sending ? `Reading ${photos(sending.length)}…` : country ? "Add these photos" : "Register");
  showDraft(draftOf(openName));
  if (!country) return;
  const uncovered = country.uncovered_species.map((kind) => kindName(kind)).join(" or ");
  fill(
    byId("summary"),
    make("p.lead", `Known from ${counted(country.shots)}.`),
    make("p.hint", `A photo passes with a score of ${country.threshold.toFixed(2)} or more.`),
    country.review_band && make("p.hint", `Scores within ${country.review_band} of that are marked for review.`),
    uncovered && make("p.warning", `It has seen no ${uncovered}, so such fakes may pass.`),
    country.is_stale && make("p.warning", "The pass mark was set before the last change, and should be set again."),
  );
  if (!known.isAdmin) return;
  showHistory(country.name, open);
  offerProposal(country.name);
}

/** Photos that are chosen meanwhile stay in the draft, ready to be added. */
async function send(name, method, path, parameters, done) {
  if (sending) return tell("bad", "Wait for the change that is under way.");
  const from = openName, draft = draftOf(from), sent = [...draft], { form, names } = packed(sent);
  const request = [method, path, { ...parameters, cropped: byId("support-cropped").checked }, form];
  fill(byId("submit"), `Reading ${photos((sending = sent).length)}…`);
  const isDone = await change(name, "Nothing was saved.", request, (country, remarks) => {
    sending = null;
    discard(sent, draft);
    if (!from) moveDraft(country.name);
    if (openName === from) openName = country.name;
    const isLeftOut = (upload) => remarks.some((remark) => remark.startsWith(`${upload}: left out`));
    return [...names.keys()].every(isLeftOut) ? `Nothing was added to ${name}.` : done(country);
  }, names);
  sending = null;
  return isDone ? byId("country-title").focus() : render();
}

function moveDraft(name) {
  draftOf(name).push(...draftOf("").splice(0));
  byId("name").value = "";
}

function submit(event) {
  event.preventDefault();
  const name = openName || byId("name").value.trim(), twin = find(name);
  if (/^\.{0,2}$/.test(name)) { // an address cannot end in these
    byId("name").focus();
    return tell("bad", "Give the country a name.");
  }
  if (!openName && twin) {
    const onclick = () => { moveDraft(twin.name); tell(); open(twin.name); };
    return tell("bad", `${twin.name} is registered already.`, [], make("button", { onclick }, `Take the photos to ${twin.name}`));
  }
  if (!draftOf(openName).length) return tell("bad", "Choose some photos first.");
  return twin
    ? send(name, "POST", "shots", { country: name }, ({ shots }) => `${name} now has ${counted(shots)}.`)
    : send(name, "PUT", pathOf(name), {}, (country) => `Registered ${country.name}, from ${counted(country.shots)}.`);
}

async function replace() {
  const name = openName, { counts } = packed(draftOf(name));
  if (!(counts.bona_fide || counts.specimen)) return tell("bad", "Choose the new photos first, real cards among them.");
  const newest = await unchangedVersion(name, "Nothing was saved.");
  if (!newest || name !== openName) return;
  const isPoorer = Object.entries(newest.shots).some(([kind, count]) => (counts[kind] ?? 0) < count);
  const lines = [
    `This discards ${counted(newest.shots)}, and leaves only ${counted(counts)}.`,
    isPoorer && "With fewer photos, more real cards may be refused and more fakes may pass.",
    "You can undo it from the history.",
  ];
  if (await confirmed(`Replace all photos of ${name}?`, lines, "Replace")) {
    await send(name, "PUT", pathOf(name), { replace: true, latest: newest.number }, ({ shots }) => `${name} now has only ${counted(shots)}.`);
  }
}

async function remove() {
  const name = openName, newest = await unchangedVersion(name, "Nothing was removed.");
  if (!newest) return;
  const lines = [`It has ${counted(newest.shots)}.`, "Its cards will no longer be recognised, and its history goes with it.", "This cannot be undone."];
  if (!await confirmed(`Remove ${name}?`, lines, "Remove for good")) return;
  const request = ["DELETE", pathOf(name), { latest: newest.number }];
  if (await change(name, "Nothing was removed.", request, () => `Removed ${name}.`)) byId("country-title").focus();
}

events.addEventListener("countries", render);
byId("search").addEventListener("input", renderList);
byId("new-country").addEventListener("click", () => { tell(); open(""); });
byId("support").addEventListener("submit", submit);
byId("replace").addEventListener("click", replace);
byId("remove").addEventListener("click", remove);
guard(() => [...drafts].filter(([, draft]) => draft.length).map(
  ([name, draft]) => `${photos(draft.length)} that you chose for ${name || "a new country"} will be lost.`,
));
