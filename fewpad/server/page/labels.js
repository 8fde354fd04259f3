// Saying what a case really shows. Staff call a label a mark.

import { call } from "./api.js";
import { fill, make, tell } from "./dom.js";
import { badge, scale } from "./verdict.js";
import { capital, kindName, plain, when } from "./words.js";

export const PAGE_REFERENCE = "hand-picked-"; // such a case is no random draw, and the operator has no photo under its reference
const FAKES = ["print", "screen", "pvc", "composite", "attack"];
const LABELS = ["bona_fide", ...FAKES, "unclear"];

export const labelName = (label) => (label === "unclear" ? "Cannot tell" : capital(kindName(label, 1)));
export const isFake = (label) => Boolean(label) && !["bona_fide", "unclear"].includes(label);

/** Buttons of which at most one is pressed. Pressing that one again gives `choose` null. */
export const toggles = (title, choices, choose) => make("div.toggles", { role: "group", ariaLabel: title }, choices.map(
  ([value, words, isPressed]) => make("button.quiet", { value, ariaPressed: String(isPressed), onclick: () => choose(isPressed ? null : value) }, words),
));

export function labelToggles(title, current, choose, isForFakes = false) {
  const labels = new Set([...(isForFakes ? FAKES : LABELS), ...(current ? [current] : [])]);
  return toggles(title, [...labels].map((label) => [label, labelName(label), label === current]), choose);
}

/** Draws `box` anew, and leaves the focus on the button that had it. */
export function keepingFocus(box, draw) {
  const buttons = () => [...box.querySelectorAll("button")], place = buttons().indexOf(document.activeElement);
  draw();
  buttons()[place]?.focus({ preventScroll: true });
}

export async function putLabel({ reference, attempt, side }, label) {
  const [labelled] = await call(label ? "PUT" : "DELETE", "cases/label", { case: reference, attempt, side, label });
  return labelled;
}

export const caseTitle = ({ reference, attempt, side, document_outcome: isSide }) => (
  [reference, attempt > 1 && `try ${attempt}`, isSide && `side ${side + 1}`].filter(Boolean).join(", ")
);

/** The case's name, as a link to the operator's own copy of its photo if there is one. */
export function caseLink(kept) {
  const hasCopy = kept.photo_url && !kept.reference.startsWith(PAGE_REFERENCE);
  return hasCopy ? make("a.photo", { href: kept.photo_url, target: "_blank", rel: "noreferrer" }, caseTitle(kept)) : make("b", caseTitle(kept));
}

/** A row in which a case can be marked. `onLabel` gets the case before and after. */
export function caseRow(kept, onLabel = () => {}) {
  const row = make("li.case"), { verdict } = kept;
  let saving = Promise.resolve(); // in the order of the presses

  const choose = (label) => { saving = saving.then(() => save(label)); };
  async function save(label) {
    const answer = await putLabel(kept, label).catch((error) => error);
    if (answer instanceof Error) return tell("bad", `The mark of ${caseTitle(kept)} was not saved.`, [plain(answer.message)]);
    onLabel(kept, answer);
    kept = answer;
    keepingFocus(row, draw);
  }
  const draw = () => fill(
    row,
    make("div.row.top", make("div.grow", caseLink(kept), make("small", when(kept.time))), badge({ outcome: verdict.outcome, verdict })),
    make("div.row", make("p.hint.grow", kept.sentence), ["bona_fide", "attack"].includes(verdict.outcome) && make("small.row", scale(verdict))),
    verdict.earlier_cases.length && make("small", `Seen before in ${verdict.earlier_cases.join(", ")}`),
    labelToggles(`What ${caseTitle(kept)} shows`, kept.label, choose),
  );
  return draw();
}
