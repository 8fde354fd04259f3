// What an administrator sees of the open country beyond its summary: its single photos, and its versions.

import { call } from "./api.js";
import { change, refused } from "./changes.js";
import { byId, chosenOf, confirmed, fill, make, tell } from "./dom.js";
import { capital, counted, kindName, plain, when } from "./words.js";

const CHANGED = { status: 409, message: "The country has been changed meanwhile. Look at it again." };

let shown; // the answers that are on show, or about to be

/** `open` is called with the country's name once a version is restored. */
export async function showHistory(name, open) {
  for (const id of ["history", "shots"]) fill(byId(id));
  byId("undo").hidden = true;
  const asked = shown = Promise.all(["history", "shots"].map((path) => call("GET", path, { country: name }))).catch((error) => error);
  const answer = await asked;
  if (asked !== shown) return;
  if (answer instanceof Error) return fill(byId("history"), make("li.hint", `The history could not be loaded. ${answer.message}`));
  listVersions(name, answer[0].toReversed(), open);
  fill(byId("shots"), answer[1].map((shot) => shotRow(name, shot)));
}

/**
 * The country's newest version, if that is the one on show. Otherwise it says so, and gives nothing. Send its number
 * as `latest`, and the service refuses a change that someone else overtakes later still.
 */
export async function unchangedVersion(country, failure) {
  const [seen, versions] = await Promise.all([shown, call("GET", "history", { country }).catch((error) => error)]);
  if (versions instanceof Error) return versions.status ? refused(failure, versions) : tell("bad", failure, [versions.message]);
  return JSON.stringify(versions) === JSON.stringify(seen[0]) ? versions.at(-1) : refused(failure, CHANGED);
}

function listVersions(name, versions, open) {
  const restoring = (number) => () => restore(name, versions.find((version) => version.number === number), open);
  const last = versions.find((version) => !version.change.startsWith("priors changed")); // a refit is the whole registry's
  const label = last.change.startsWith("rolled back") ? `Bring back version ${last.number - 1}` : `Undo change ${last.number}`;
  Object.assign(fill(byId("undo"), label), { hidden: last.number < 2, onclick: restoring(last.number - 1) });
  fill(byId("history"), versions.map(({ number, time, change: what, shots }, age) => make(
    "li.row",
    make("span.grow", make("b", `${number}. ${plain(what).slice(0, -1)}`), make("small", `${when(time)} · ${counted(shots)}`)),
    age ? make("button.quiet", { ariaLabel: `Restore version ${number}`, onclick: restoring(number) }, "Restore") : make("small", "In use"),
  )));
}

async function restore(country, version, open) {
  const newest = await unchangedVersion(country, "Nothing was restored.");
  if (!newest) return;
  const mark = ({ threshold }) => (threshold === null ? "the one that the photos give" : String(+threshold.toFixed(4)));
  const band = ({ review_band: width }) => width || "none";
  const lines = [
    mark(version) !== mark(newest) && `The pass mark would go from ${mark(newest)} to ${mark(version)}.`,
    band(version) !== band(newest) && `The band for review would go from ${band(newest)} to ${band(version)}.`,
    version.name !== newest.name && `Its name would go back to ${version.name}.`,
  ].filter(Boolean);
  const choices = { photos: "Restore only the photos", all: "Restore everything" };
  const choice = lines.length ? await chosenOf(`Version ${version.number} has other settings`, lines, choices) : "all";
  if (!choice) return;
  const parameters = { country, version: version.number, latest: newest.number, shots_only: choice === "photos" };
  const done = ({ name, shots, threshold }) => `${name} is back to ${counted(shots)}. Its pass mark is ${threshold.toFixed(2)}.`;
  if (await change(country, "Nothing was restored.", ["POST", "rollback", parameters], done)) open(parameters.shots_only ? country : version.name);
}

function shotRow(country, { id, label, subject }) {
  const title = `${capital(kindName(label, 1))}, no. ${id}`;
  const onclick = async () => {
    if (!await confirmed(`Take it out of ${country}?`, [`${title}.`, "You can undo it from the history."], "Take out")) return;
    const done = ({ shots }) => `${country} now has ${counted(shots)}.`;
    if (await change(country, "Nothing was taken out.", ["DELETE", "shots", { country, id }], done)) byId("shots-title").focus();
  };
  return make(
    "li.row",
    make("span.grow", make("b", title), make("small", subject ? `Holder ${subject.slice(0, 8)}` : "Holder not stated")),
    make("button.quiet", { ariaLabel: `Take out ${title}`, onclick }, "Take out"),
  );
}
