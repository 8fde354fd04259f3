// What an administrator sees of the open country beyond its summary: its single photos, and its versions.

import { call } from "./api.js";
import { change } from "./changes.js";
import { byId, chosenOf, confirmed, fill, make } from "./dom.js";
import { capital, counted, kindName, plain, when } from "./words.js";

let asked = 0;

export async function showHistory(name) {
  const turn = ++asked;
  for (const id of ["history", "shots"]) fill(byId(id));
  byId("undo").hidden = true;
  const answer = await Promise.all(["history", "shots"].map((path) => call("GET", path, { country: name }))).catch((error) => error);
  if (turn !== asked) return;
  if (answer instanceof Error) return fill(byId("history"), make("li.hint", `The history could not be loaded. ${answer.message}`));
  listVersions(name, answer[0].toReversed());
  fill(byId("shots"), answer[1].map((shot) => shotRow(name, shot)));
}

function listVersions(name, versions) {
  const restoring = (number) => () => restore(name, versions.find((version) => version.number === number), versions[0]);
  const last = versions.find((version) => !version.change.startsWith("priors changed")); // a refit is the whole registry's
  const label = last.change.startsWith("rolled back") ? `Bring back version ${last.number - 1}` : `Undo change ${last.number}`;
  Object.assign(fill(byId("undo"), label), { hidden: last.number < 2, onclick: restoring(last.number - 1) });
  fill(byId("history"), versions.map(({ number, time, change: what, shots }, age) => make(
    "li.row",
    make("span.grow", make("b", `${number}. ${plain(what).slice(0, -1)}`), make("small", `${when(time)} · ${counted(shots)}`)),
    age ? make("button.quiet", { ariaLabel: `Restore version ${number}`, onclick: restoring(number) }, "Restore") : make("small", "In use"),
  )));
}

/** It is refused unless `newest` still is, so that nobody's change is discarded unseen. */
async function restore(country, version, newest) {
  const mark = ({ threshold }) => (threshold === null ? "the one that the photos give" : String(+threshold.toFixed(4)));
  const band = ({ review_band: width }) => width || "none";
  const lines = [
    mark(version) !== mark(newest) && `The pass mark would go from ${mark(newest)} to ${mark(version)}.`,
    band(version) !== band(newest) && `The band for review would go from ${band(newest)} to ${band(version)}.`,
  ].filter(Boolean);
  const choices = { photos: "Restore only the photos", all: "Restore everything" };
  const choice = lines.length ? await chosenOf(`Version ${version.number} has other settings`, lines, choices) : "all";
  if (!choice) return;
  const parameters = { country, version: version.number, latest: newest.number, shots_only: choice === "photos" };
  const done = ({ name, shots, threshold }) => `${name} is back to ${counted(shots)}. Its pass mark is ${threshold.toFixed(2)}.`;
  if (await change(country, "Nothing was restored.", ["POST", "rollback", parameters], done)) byId("country-title").focus();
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
