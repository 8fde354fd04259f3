// Work that lives only in this tab. Every way of leaving asks here first.

import { confirmed } from "./dom.js";

const sources = [];
const losses = () => sources.flatMap((describe) => describe() || []);

/** `describe` gives the sentences that say what would be lost, or nothing. */
export const guard = (describe) => sources.push(describe);

export const mayDiscard = async (action, lines = losses()) => !lines.length || confirmed("Some work is not saved", lines, action);

/** Starts afresh, once `mayDiscard` has agreed, and keeps only the given token. */
export function restart(token) {
  sources.length = 0; // or the browser would ask again, and offer to stay with the last person's work
  sessionStorage.clear();
  if (token) sessionStorage.setItem("token", token);
  location.reload();
}

addEventListener("beforeunload", (event) => { if (losses().length) event.preventDefault(); });
