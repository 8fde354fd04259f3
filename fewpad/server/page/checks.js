// The list of checked photos. It lives in this tab's memory only.

import { call, events, known } from "./api.js";
import { byId, confirmed, fill, make, tell } from "./dom.js";
import { acceptFiles, saveAsCsv } from "./files.js";
import { badge, claimWords, describe } from "./verdict.js";
import { OUTCOMES, photos, plain } from "./words.js";

const AT_ONCE = 2;
const NOT_FOR_CUT_PHOTOS = "This country takes only whole photos. Untick “already cut to the card”, and check a whole one.";
const phone = matchMedia("(max-width: 56rem)");
const detail = byId("detail");

let results = [], chosen = null, running = 0;

const settings = () => ({ cropped: byId("check-cropped").checked, ...(byId("claim").value && { country: byId("claim").value }) });

function add(files) {
  if (!files.length) return tell("bad", "There were no files to check.");
  const added = files.map((file) => {
    const result = { ...file, button: make("button", { onclick: () => toggle(result) }) };
    return Object.assign(result, { row: make("li", result.button) });
  });
  tell();
  results.unshift(...added);
  byId("results").prepend(...added.map(({ row }) => row));
  added.forEach(enqueue);
  if (added.length === 1 || !phone.matches) choose(added[0]);
  if (phone.matches) byId("batch").scrollIntoView();
}

function enqueue(result) {
  update(result, { outcome: "waiting", sentence: "", verdict: null, settings: settings(), isSent: false });
  checkNext();
}

async function checkNext() {
  const result = running < AT_ONCE && results.find(({ isSent }) => isSent === false);
  if (!result) return;
  result.isSent = true;
  running++;
  try {
    const verdict = await call("POST", "check", { ...result.settings, display: true }, result.file);
    const isTickToBlame = result.settings.cropped && verdict.outcome === "retry" && verdict.reasons.flat_picture;
    const sentence = isTickToBlame ? NOT_FOR_CUT_PHOTOS : verdict.display.sentence;
    update(result, { outcome: verdict.outcome, sentence, verdict, time: new Date() });
  } catch (error) {
    update(result, { outcome: "failed", sentence: plain(error.message.replace(/^photo 1: /, "")), time: new Date() });
  }
  running--;
  checkNext();
}

function update(result, changes) {
  draw(Object.assign(result, changes, { isSaved: false }));
  if (result === chosen) choose(result);
  count();
}

function draw(result) {
  const { name, sentence, verdict } = result;
  const thumbnail = verdict ? make("img.thumbnail", { src: verdict.display.picture, alt: "" }) : make("span.thumbnail");
  const claim = [result.settings, settings()].some(({ country, cropped }) => country || cropped) && make("small", `Checked ${claimWords(result.settings)}`);
  fill(result.button, thumbnail, make("span.grow", make("b", name), make("small", sentence), claim), badge(result));
  result.button.ariaExpanded = String(result === chosen);
}

function count() {
  const counts = Object.entries(OUTCOMES).map(([key, words]) => [results.filter(({ outcome }) => outcome === key).length, words]);
  const parts = counts.filter(([number]) => number).map(([number, words]) => `${number} ${words.toLowerCase()}`);
  fill(byId("tally"), photos(results.length), make("small", parts.join(", ")));
  byId("batch").hidden = !results.length;
}

function toggle(result) {
  choose(result === chosen ? null : result);
  if (phone.matches && chosen) result.row.scrollIntoView();
}

function choose(result) {
  if (chosen) chosen.button.ariaExpanded = "false";
  chosen = result;
  detail.hidden = !result;
  (result && phone.matches ? result.row : byId("beside")).append(detail);
  if (!result) return fill(detail);
  result.button.ariaExpanded = "true";
  const onclick = () => { result.button.focus({ preventScroll: true }); enqueue(result); };
  const again = result.outcome !== "waiting" && make("button.quiet", { onclick }, `Check again ${claimWords(settings())}`);
  fill(detail, describe(result), again);
}

function listClaims() {
  const claim = byId("claim").value, names = known.countries.map(({ name }) => name);
  // A claim stays when its country goes, so that no photo is checked without it unawares.
  if (claim && !names.includes(claim)) names.push(claim);
  fill(byId("claim"), new Option("Any registered country", ""), names.map((name) => new Option(name, name, false, name === claim)));
  byId("no-countries").hidden = known.countries.length > 0;
  byId("checking").hidden = !known.countries.length;
}

function save() {
  const columns = ["file", "time", "result", "needs review", "why", "claimed", "cut to the card", "country", "score", "pass mark", "rule",
    "tell the customer"];
  const rows = results.map(({ name, time, outcome, sentence, settings: { country, cropped }, verdict }) => [
    name, time?.toISOString(), OUTCOMES[outcome], verdict?.review ? "yes" : "", sentence, country, cropped ? "yes" : "",
    verdict?.country, verdict?.score, verdict?.threshold, verdict?.rule, verdict?.message,
  ]);
  saveAsCsv(`checks-${new Date().toISOString().slice(0, 10)}.csv`, [columns, ...rows]);
  for (const result of results) result.isSaved = true;
}

const unsaved = () => results.filter(({ isSaved }) => !isSaved).length;

export async function mayDiscard(action) {
  const lines = [`The results of ${photos(unsaved())} will be lost.`, "To keep them, cancel and choose “Save as CSV”."];
  return !unsaved() || confirmed("The list is not saved", lines, action);
}

export function clear() {
  choose(null);
  results = [];
  fill(byId("results"));
  count();
  byId("photos").focus();
}

for (const id of ["photos", "camera"]) acceptFiles(byId(id).parentElement, add);
// An open verdict would seem to answer the new question, and so would a row that names no claim.
for (const id of ["claim", "check-cropped"]) {
  byId(id).addEventListener("change", () => { choose(null); results.forEach(draw); });
}
phone.addEventListener("change", () => choose(chosen));
events.addEventListener("countries", listClaims);
byId("save").addEventListener("click", save);
byId("clear").addEventListener("click", async () => await mayDiscard("Clear the list") && clear());
addEventListener("beforeunload", (event) => { if (unsaved()) event.preventDefault(); });
