// The review queue of one country, and the cases that were marked already.

import { SLOW, call, events, known } from "./api.js";
import { byId, fill, loadInto, make } from "./dom.js";
import { caseRow } from "./labels.js";

const AT_A_TIME = 20;

let isQueue = true, offset = 0;

function load() {
  const country = byId("review-country").value, list = byId("review-list");
  byId("to-review").ariaPressed = String(isQueue);
  byId("marked").ariaPressed = String(!isQueue);
  byId("more").hidden = true;
  fill(byId("progress"));
  if (!country) return fill(list, make("li.hint", "No country is registered yet."));
  const request = isQueue
    ? call("GET", "cases/queue", { country, count: AT_A_TIME }, undefined, SLOW)
    : call("GET", "cases", { country, labelled: true, limit: AT_A_TIME, offset });
  return loadInto(list, request, (cases) => {
    let marked = cases.filter(({ label }) => label).length;
    const showProgress = () => fill(byId("progress"), isQueue && cases.length && `${marked} of ${cases.length} marked`);
    const onLabel = (before, after) => { marked += Boolean(after.label) - Boolean(before.label); showProgress(); };
    showProgress();
    Object.assign(fill(byId("more"), isQueue ? "Next cases" : "Older cases"), { hidden: cases.length < (isQueue ? 1 : AT_A_TIME) });
    const none = isQueue ? "Nothing is waiting. Cases come from checks that your own systems send with a reference." : "No marked cases.";
    return cases.length ? cases.map((kept) => caseRow(kept, onLabel)) : make("li.hint", none);
  });
}

function start(wantsQueue = isQueue) {
  [isQueue, offset] = [wantsQueue, 0];
  load();
}

events.addEventListener("review-view", () => {
  const chosen = byId("review-country").value;
  fill(byId("review-country"), known.countries.map(({ name }) => new Option(name, name, false, name === chosen)));
  start();
});
byId("review-country").addEventListener("change", () => start());
byId("to-review").addEventListener("click", () => start(true));
byId("marked").addEventListener("click", () => start(false));
byId("more").addEventListener("click", () => {
  offset += AT_A_TIME;
  byId("review-title").focus();
  load();
});
