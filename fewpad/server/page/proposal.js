// What the open country could learn from its marked cases, shown before anything changes.

import { SLOW, call } from "./api.js";
import { change } from "./changes.js";
import { byId, fill, loadInto, make } from "./dom.js";
import { caseLink, labelName } from "./labels.js";
import { OUTCOMES, capital, counted, kindName, photos, plain } from "./words.js";

const MAX_LISTED = 50;
const LEFT_OUT = {
  mislabelled: "it does not look like its mark", repeat: "it repeats another photo", poor_photo: "the photo is too poor", other_design: "it is of another design",
};

/** A proposal is for one version of one country, so it goes whenever either changes. */
export function offerProposal(country) {
  const box = make("div.stack");
  fill(byId("proposal"), box);
  byId("propose").onclick = () => loadInto(box, call("GET", "proposal", { country }, undefined, SLOW), describe);
}

function describe(proposal) {
  const { country, digest, added, removed, thresholds, flips, left_out: leftOut } = proposal;
  const skipped = cases("Left out", leftOut, ({ case: kept, reason }) => [kept, `${labelName(kept.label)}, but ${LEFT_OUT[reason]}`]);
  const changes = [Object.keys(added).length && `add ${counted(added)}`, removed.length && `take out ${photos(removed.length)} whose mark has changed`].filter(Boolean);
  if (!changes.length) return [make("p", "There is nothing to add. Mark more cases under “Review”."), skipped];
  const onclick = async () => {
    const done = ({ shots }) => `${country} now has ${counted(shots)}. You can undo it from the history.`;
    if (await change(country, "Nothing was changed.", ["POST", "proposal", { country, digest }], done)) byId("country-title").focus();
  };
  return [
    make("p.lead", `It would ${changes.join(", and ")}.`),
    make("p.hint", `The pass mark would go from ${thresholds[0].toFixed(2)} to ${thresholds[1].toFixed(2)}.`),
    rates(proposal),
    ...proposal.remarks.map((remark) => make("p.warning", plain(remark, undefined, [country]))),
    cases("Results that would change", flips, ({ case: kept, before, after }) => (
      [kept, `${OUTCOMES[before]} → ${OUTCOMES[after]}${kept.label ? `; marked ${labelName(kept.label).toLowerCase()}` : ""}`]
    )),
    cases("Cases that it would learn from", proposal.cases, (kept) => [kept, labelName(kept.label)]),
    skipped,
    make("div.row", make("button", { onclick }, "Apply this proposal")),
  ];
}

function rates({ before, after }) {
  const labels = Object.keys(before).filter((label) => before[label].count);
  if (!labels.length) return make("p.warning", "No marked case of another customer is left to try it on, so its effect is not known.");
  const percent = (share) => Math.round(100 * share);
  const cell = ({ errors, count, low, high }) => make("td", `${errors} of ${count}`, make("small", `${percent(low)}–${percent(high)}%`));
  const title = (label) => (label === "bona_fide" ? "Real cards refused" : `${capital(kindName(label))} passed`);
  return make(
    "table",
    make("caption", "Mistakes on other customers' marked cases, with the range that the true rate lies in (95% sure)"),
    make("thead", make("tr", ["Mistake", "Now", "After"].map((heading) => make("th", { scope: "col" }, heading)))),
    make("tbody", labels.map((label) => make("tr", make("th", { scope: "row" }, title(label)), cell(before[label]), cell(after[label])))),
  );
}

/** `worded` gives an entry's case, and what there is to say of it. */
function cases(title, entries, worded) {
  const rows = entries.slice(0, MAX_LISTED).map(worded).map(([kept, words]) => make("li", caseLink(kept), make("small", words)));
  const rest = entries.length > MAX_LISTED && make("li.hint", `And ${entries.length - MAX_LISTED} more.`);
  return entries.length && make("details", make("summary", `${title} (${entries.length})`), make("ul.spaced", rows, rest));
}
