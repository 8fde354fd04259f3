// The list of checked photos. It lives in this tab's memory only, but for the results that are marked.

import { events, known } from "./api.js";
import { byId, fill, make, tell } from "./dom.js";
import { acceptFiles, saveAsCsv } from "./files.js";
import { keepingFocus } from "./labels.js";
import { mark, markControls, markWords, remember, remembered } from "./marks.js";
import { answerTo, csvRows, decidingSide, faultOf, nameOf, uploadsOf } from "./results.js";
import { guard, mayDiscard } from "./unsaved.js";
import { badge, claimWords, describe } from "./verdict.js";
import { OUTCOMES, photos } from "./words.js";

const AT_ONCE = 2;
const phone = matchMedia("(max-width: 56rem)");
const detail = byId("detail");

let results = [], chosen = null, clearing = new AbortController();

const settings = () => ({ cropped: byId("check-cropped").checked, country: byId("claim").value || undefined });
const shown = (result) => (result.isWaiting ? { ...result, outcome: "waiting", sentence: "", verdict: null } : result);
const photosOf = (some) => photos(some.flatMap(({ files }) => files).length);

function list(added) {
  for (const result of added) result.row = make("li", result.button = make("button", { onclick: () => toggle(result) }));
  results.unshift(...added);
  byId("results").prepend(...added.map(({ row }) => row));
}

function add(files) {
  if (!files.length) return tell("bad", "There were no files to check.");
  const isDocument = byId("check-document").checked;
  const added = uploadsOf(files, isDocument).map((upload) => ({ name: nameOf(upload), files: upload, isDocument, settings: settings() }));
  tell();
  list(added);
  checkAll(added);
  if (added.length === 1 || !phone.matches) choose(added[0]);
  if (phone.matches) byId("batch").scrollIntoView();
}

/** Each batch has its own turns, so one that hangs holds up no later one. */
function checkAll(batch, changes = {}) {
  const waiting = batch.values(), asked = settings(), { signal } = clearing;
  for (const result of batch) update(result, { isWaiting: true });
  Array.from({ length: AT_ONCE }, async () => {
    for (const result of waiting) {
      const answer = await answerTo({ ...result, ...changes }, asked, { signal }).catch((error) => error);
      if (signal.aborted) return;
      update(result, { isWaiting: false, ...(answer instanceof Error ? failed(result, answer) : { ...answer, ...changes, isSaved: false }) });
    }
  });
}

/** An earlier verdict outlives a try that fails. */
function failed(result, error) {
  const sentence = faultOf(error, result.files);
  if (!result.verdict) return { outcome: "failed", sentence, time: new Date(), isSaved: false };
  tell("bad", `${result.name} was not checked again. Its earlier result stands.`, [sentence]);
}

function update(result, changes) {
  draw(Object.assign(result, changes));
  if (result === chosen) keepingFocus(detail, () => choose(result));
  count();
}

/** A result's marks are saved in the order of the presses. */
function saveMark(result, side, label) {
  const refused = (error) => tell("bad", `The mark of ${result.name} was not saved.`, [faultOf(error, result.files)]);
  result.saving = Promise.resolve(result.saving).then(() => mark(result, side, label)).catch(refused).then(() => {
    update(result, {});
    remember(results);
  });
}

function draw(result) {
  const { name, sentence, verdict } = shown(result), picture = verdict && decidingSide(verdict).display?.picture;
  const thumbnail = picture ? make("img.thumbnail", { src: picture, alt: "" }) : make("span.thumbnail");
  const isClaimed = !result.isWaiting && [result.settings, settings()].some(({ country, cropped }) => country || cropped);
  const claim = isClaimed && make("small", `Checked ${claimWords(result.settings)}`);
  const marks = markWords(result) && make("small.marked", markWords(result));
  fill(result.button, thumbnail, make("span.grow", make("b", name), make("small", sentence), claim, marks), badge(shown(result)));
  result.button.ariaExpanded = String(result === chosen);
}

function count() {
  const counts = Object.entries(OUTCOMES).map(([key, words]) => [results.filter((result) => shown(result).outcome === key).length, words]);
  const parts = counts.filter(([number]) => number).map(([number, words]) => `${number} ${words.toLowerCase()}`);
  fill(byId("tally"), photosOf(results), make("small", parts.join(", ")));
  byId("batch").hidden = !results.length;
  // Results stay within reach when the last country goes.
  byId("checking").hidden = !known.countries.length && !results.length;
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
  const marking = (side) => markControls(result, side, (label) => saveMark(result, side, label));
  const hasFiles = result.files[0].file; // one that was remembered over a reload has none
  fill(detail, describe(shown(result), marking), hasFiles && !result.isWaiting && make("div.row", actions(result)));
}

function actions(result) {
  const again = (changes) => { result.button.focus({ preventScroll: true }); checkAll([result], changes); };
  const otherSide = make("label.button", "Add the other side", make("input", { type: "file" }));
  acceptFiles(otherSide, (files) => again({ files: [...result.files, ...files], cases: undefined, reference: undefined }));
  return [
    result.verdict?.rule === "missing_side" && otherSide,
    make("button.quiet", { onclick: () => again() }, `Check again ${claimWords(settings())}`),
  ];
}

function listClaims() {
  const claim = byId("claim").value, names = known.countries.map(({ name }) => name);
  // A claim stays when its country goes, so that no photo is checked without it unawares.
  if (claim && !names.includes(claim)) names.push(claim);
  fill(byId("claim"), new Option("Any registered country", ""), names.map((name) => new Option(name, name, false, name === claim)));
  byId("no-countries").hidden = known.countries.length > 0;
  byId("upload").hidden = !known.countries.length;
  count();
}

function save() {
  const finished = results.filter(({ outcome }) => outcome), waiting = results.filter(({ isWaiting }) => isWaiting);
  if (finished.length) saveAsCsv("checks", csvRows(finished, markWords));
  for (const result of finished) result.isSaved = true;
  if (waiting.length) tell("warn", `Still being checked, and not saved: ${photosOf(waiting)}.`, ["Save again when the list is done."]);
}

function losses() {
  const unsaved = results.filter((result) => result.isWaiting || !(result.isSaved || markWords(result)));
  return unsaved.length ? [`The results of ${photosOf(unsaved)} will be lost.`, "To keep them, cancel and choose “Save as CSV”."] : [];
}

function clear() {
  clearing.abort();
  clearing = new AbortController();
  choose(null);
  remember(results = []);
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
events.addEventListener("countries", async () => {
  const marked = await remembered();
  list(marked);
  for (const result of marked) update(result, {});
  remember(results);
}, { once: true });
byId("save").addEventListener("click", save);
byId("clear").addEventListener("click", async () => await mayDiscard("Clear the list", losses()) && clear());
guard(losses);
