// Marking a checked photo as right or wrong. The service keeps nothing of a check until then: the first mark sends
// the photo again, under a reference. The tab remembers its marked results, without pictures, to list them after a reload.

import { call } from "./api.js";
import { make } from "./dom.js";
import { PAGE_REFERENCE, isFake, labelName, labelToggles, putLabel, toggles } from "./labels.js";
import { answerTo, sidesOf } from "./results.js";

const NOT_REMEMBERED = ["row", "button", "file", "saving", "isWaiting", "subject", "picture", "caption", "insets", "cues", "region"];

const labelOf = (result, side) => result.cases?.find((kept) => kept.side === side)?.label ?? null;
const newReference = () => PAGE_REFERENCE + crypto.getRandomValues(new Uint32Array(2)).reduce((text, part) => text + part.toString(36), "");

/** Null if the result passed no judgement, or the mark passes none. */
function isRight(outcome, label) {
  const isDecided = ["bona_fide", "attack"].includes(outcome) && (label === "bona_fide" || isFake(label));
  return isDecided ? isFake(label) === (outcome === "attack") : null;
}

/** The result's marks, in words. */
export const markWords = (result) => sidesOf(result.verdict).flatMap(({ outcome }, side) => {
  const label = labelOf(result, side), judgement = { true: " right", false: " wrong" }[isRight(outcome, label)] ?? "";
  return label ? `Marked${judgement}: ${labelName(label).toLowerCase()}` : [];
}).join("; ");

/** `choose` gets the label, or null to take the mark off. */
export function markControls(result, side, choose) {
  const { outcome } = sidesOf(result.verdict)[side], label = labelOf(result, side), right = isRight(outcome, label);
  const isJudged = ["bona_fide", "attack"].includes(outcome), question = isJudged ? "Is this result right?" : "What does it show?";
  const opposite = outcome === "attack" ? "bona_fide" : "attack";
  const answers = isJudged
    ? toggles(question, [[outcome, "Right", right === true], [opposite, "Wrong", right === false]], choose)
    : labelToggles(question, label, choose);
  return make(
    "div.marking",
    make("div.row", make("b.grow", question), answers),
    isJudged && isFake(label) && labelToggles("What kind of fake is it?", label, (kind) => choose(kind ?? "attack"), true),
    result.cases ? make("small", `Kept as ${result.cases[0].reference}`) : side === 0 && subjectField(result),
  );
}

const subjectField = (result) => make(
  "details",
  make("summary", "A mark keeps the result, but not the photo. Whose is it?"),
  make("label.field", "Customer number, so that erasing them erases this", make("input", {
    value: result.subject ?? "", maxLength: 200, autocomplete: "off", oninput: ({ target }) => { result.subject = target.value.trim(); },
  })),
);

/** Saves a mark, and writes to `result` what the service now keeps. */
export async function mark(result, side, label) {
  if (!result.cases) {
    result.reference ||= newReference(); // so that a second try after a lost answer keeps no second case
    const { reference, subject } = result, answer = await answerTo(result, result.settings, { reference, subject });
    const cases = await call("GET", "cases", { case: reference });
    Object.assign(result, answer, { cases: cases.filter(({ attempt }) => attempt === cases[0].attempt) });
  }
  const labelled = await putLabel({ ...result.cases[0], side }, label);
  result.cases = result.cases.map((kept) => (kept.side === side ? labelled : kept));
}

export function remember(results) {
  const marked = results.filter(markWords);
  if (!marked.length) return sessionStorage.removeItem("marked");
  sessionStorage.setItem("marked", JSON.stringify(marked, (key, value) => (NOT_REMEMBERED.includes(key) ? undefined : value)));
}

/** The remembered results with their marks as they are now, but for those that were erased since. */
export async function remembered() {
  const results = await Promise.all(JSON.parse(sessionStorage.getItem("marked") ?? "[]").map(async (result) => {
    const [{ reference, attempt }] = result.cases;
    const cases = await call("GET", "cases", { case: reference }).catch(() => result.cases);
    return { ...result, time: new Date(result.time), isSaved: true, cases: cases.filter((kept) => kept.attempt === attempt) };
  }));
  return results.filter(({ cases }) => cases.length);
}
