// The list of countries, and the one that is open: what it holds, and the changes that an administrator can make.

import { call, events, known, setCountries } from "./api.js";
import { byId, confirmed, fill, make, tell } from "./dom.js";
import { discard, packed, showDraft } from "./picker.js";
import { counted, kindName, photos, plain } from "./words.js";

const MAX_LISTED = 200;
const drafts = new Map(); // by country; "" is the new one

let openName = "", isBusy = false;

const folded = (name) => name.normalize().toLowerCase();
const find = (name) => known.countries.find((country) => folded(country.name) === folded(name));
const draftOf = (name) => drafts.get(name) ?? drafts.set(name, []).get(name);
const pathOf = (name) => `countries/${encodeURIComponent(name)}`;

function open(name) {
  openName = name;
  render();
  byId("country-title").focus();
}

function renderList() {
  const found = known.countries.filter(({ name }) => folded(name).includes(folded(byId("search").value.trim())));
  const rows = found.slice(0, MAX_LISTED).map(({ name, shots }) => make("li", make(
    "button",
    { ariaCurrent: String(name === openName), onclick: () => { tell(); open(name); } },
    make("span.grow", make("b", name), make("small", counted(shots))),
  )));
  const rest = found.length > MAX_LISTED ? `${found.length - MAX_LISTED} more. Search to find them.` : !found.length && "None yet.";
  fill(byId("country-list"), rows, rest && make("li.hint", known.countries.length && !found.length ? "None found." : rest));
}

function render() {
  const country = find(openName) ?? (known.isAdmin ? undefined : known.countries[0]);
  openName = country?.name ?? "";
  renderList();
  byId("country").dataset.state = country ? "registered" : "new";
  byId("country").hidden = !country && !known.isAdmin;
  fill(byId("country-title"), country?.name ?? "New country");
  if (!isBusy) fill(byId("submit"), country ? "Add these photos" : "Register");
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
  if (known.isAdmin) renderHistory(country.name);
}

async function renderHistory(name) {
  fill(byId("history"));
  byId("undo").hidden = true;
  const answer = await call("GET", "history", { country: name }).catch((error) => error);
  if (name !== openName) return;
  if (answer instanceof Error) return fill(byId("history"), make("li.hint", `The history could not be loaded. ${answer.message}`));
  const versions = answer.toReversed(), restoring = (version) => () => restore(name, version, versions[0].number);
  const last = versions.find(({ change }) => !change.startsWith("priors changed")); // a refit is the whole registry's
  const label = last.change.startsWith("rolled back") ? `Bring back version ${last.number - 1}` : `Undo change ${last.number}`;
  Object.assign(fill(byId("undo"), label), { hidden: last.number < 2, onclick: restoring(last.number - 1) });
  fill(byId("history"), versions.map(({ number, time, change, shots }, age) => make(
    "li.row",
    make("span.grow", make("b", `${number}. ${plain(change).slice(0, -1)}`), make("small", `${when(time)} · ${counted(shots)}`)),
    age ? make("button.quiet", { ariaLabel: `Restore version ${number}`, onclick: restoring(number) }, "Restore") : make("small", "In use"),
  )));
}

const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** One change at a time. The list is updated from its answer, so that a failed refresh cannot belie it. */
async function change(name, failure, request, done, names = undefined) {
  if (isBusy) return tell("bad", "Wait for the change that is under way.");
  const from = openName, worded = (line) => plain(line, names, [name, ...known.countries.map((other) => other.name)]);
  isBusy = true;
  tell();
  const answer = await request().catch((error) => error);
  isBusy = false;
  if (answer instanceof Error) {
    render();
    if (answer.status === 409) call("GET", "countries").then(setCountries, () => {}); // someone else may have been first
    if (!answer.status) return tell("bad", "It is not known whether the change was made.", [answer.message]);
    return tell("bad", failure, answer.message.split("\n").map(worded));
  }
  const country = answer?.country ?? answer, remarks = (answer?.remarks ?? []).map(worded);
  tell(remarks.length ? "warn" : "good", done(country, answer?.remarks), remarks);
  if (openName === from) openName = country?.name ?? "";
  setCountries([...known.countries.filter((other) => other.name !== name), ...(country ? [country] : [])]);
  byId("country-title").focus();
}

/** Photos that are chosen meanwhile stay in the draft, ready to be added. */
function send(name, method, path, parameters, done) {
  const from = openName, draft = draftOf(from), sent = [...draft], { form, names } = packed(sent);
  const request = () => {
    fill(byId("submit"), `Reading ${photos(sent.length)}…`);
    return call(method, path, { ...parameters, cropped: byId("support-cropped").checked }, form);
  };
  return change(name, "Nothing was saved.", request, (country, remarks) => {
    discard(sent, draft);
    if (!from) moveDraft(country.name);
    const isLeftOut = (upload) => remarks.some((remark) => remark.startsWith(`${upload}: left out`));
    return [...names.keys()].every(isLeftOut) ? `Nothing was added to ${name}.` : done(country);
  }, names);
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
  return openName
    ? send(name, "POST", "shots", { country: name }, ({ shots }) => `${name} now has ${counted(shots)}.`)
    : send(name, "PUT", pathOf(name), {}, (country) => `Registered ${country.name}, from ${counted(country.shots)}.`);
}

async function replace() {
  const { name, shots } = find(openName), { counts } = packed(draftOf(name));
  if (!(counts.bona_fide || counts.specimen)) return tell("bad", "Choose the new photos first, real cards among them.");
  const isPoorer = Object.entries(shots).some(([kind, count]) => (counts[kind] ?? 0) < count);
  const lines = [
    `This discards ${counted(shots)}, and leaves only ${counted(counts)}.`,
    isPoorer && "With fewer photos, more real cards may be refused and more fakes may pass.",
    "You can undo it from the history.",
  ];
  if (await confirmed(`Replace all photos of ${name}?`, lines, "Replace")) {
    await send(name, "PUT", pathOf(name), { replace: true }, (country) => `${name} now has only ${counted(country.shots)}.`);
  }
}

/** `latest` is the newest version on show, so that nobody's change is discarded unseen. */
function restore(country, version, latest) {
  const request = () => call("POST", "rollback", { country, version, latest });
  return change(country, "Nothing was restored.", request, ({ name, shots }) => `${name} is back to ${counted(shots)}.`);
}

async function remove() {
  const name = openName, lines = ["Its cards will no longer be recognised, and its history goes with it.", "This cannot be undone."];
  if (await confirmed(`Remove ${name}?`, lines, "Remove for good")) {
    await change(name, "Nothing was removed.", () => call("DELETE", pathOf(name)), () => `Removed ${name}.`);
  }
}

events.addEventListener("countries", render);
byId("search").addEventListener("input", renderList);
byId("new-country").addEventListener("click", () => { tell(); open(""); });
byId("support").addEventListener("submit", submit);
byId("replace").addEventListener("click", replace);
byId("remove").addEventListener("click", remove);
