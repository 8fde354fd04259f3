// Building blocks. Names come from users, so strings only ever become text.

import { plain } from "./words.js";

export const byId = (id) => document.getElementById(id);

/** `make("p.hint", {title}, ...children)`; the properties may be left out, and so are falsy children. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

const awaited = new WeakMap();

/** Fills `element` with what `describe` makes of the answer, unless a later request has been made for it. */
export async function loadInto(element, request, describe) {
  const note = (words) => make(element.matches("ul") ? "li.hint" : "p.hint", words);
  awaited.set(fill(element, note("Loading…")), request);
  const answer = await request.catch((error) => error);
  if (awaited.get(element) !== request) return;
  fill(element, answer instanceof Error ? note(`This could not be loaded. ${plain(answer.message)}`) : describe(answer));
}

/** One message at a time, always within view. With no arguments, it takes the message away. */
export function tell(tone, heading, lines = [], ...actions) {
  const close = make("button.quiet", { onclick: () => tell() }, "Close");
  const text = make("div.grow", make("b", heading), lines.map((line) => make("p", line)));
  fill(byId("notice"), tone && make(`div.notice.${tone}`, text, actions, close));
}

/** A list of `[term, value]` pairs, of which any may be left out. */
export const facts = (pairs) => make("dl", pairs.filter(Boolean).flatMap(([term, value]) => [make("dt", term), make("dd", value)]));

/** Asks, and gives the key of the chosen button, or "" for Cancel. The last choice is the drastic one. */
export function chosenOf(title, lines, choices) {
  const dialog = Object.assign(byId("question"), { returnValue: "" });
  const buttons = Object.entries(choices).map(([value, words]) => make("button", { value }, words));
  Object.assign(buttons.at(-1), { id: "agree", className: "danger" });
  fill(byId("question-title"), title);
  fill(byId("question-text"), lines.filter(Boolean).map((line) => make("p", line)));
  fill(byId("answers"), make("button.quiet", { value: "", autofocus: true }, "Cancel"), buttons);
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue); });
}

export const confirmed = async (title, lines, action) => Boolean(await chosenOf(title, lines, { yes: action }));
