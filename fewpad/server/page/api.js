// Calls to the service, and what the page knows of it.

import { refusal } from "./words.js";

const MAX_TRIES = 30;

export const known = { isAdmin: false, countries: [] };
export const events = new EventTarget(); // "countries" when they change, "refused" when the token is

/** Throws an error with a `status` (0 if no answer came), and a message fit for staff. */
export async function call(method, path, parameters = {}, body = undefined) {
  const token = sessionStorage.getItem("token");
  const request = { method, body, headers: token ? { Authorization: `Bearer ${token}` } : {} };
  // The service goes by content, and would take a file named *.json for a JSON body.
  if (body instanceof Blob) request.headers["Content-Type"] = "application/octet-stream";
  for (let tries = 1; ; tries++) {
    const answer = await fetch(`${path}?${new URLSearchParams(parameters)}`, request).catch(() => ({ status: 0 }));
    if (answer.status === 429 && tries < MAX_TRIES) {
      await new Promise((resolve) => setTimeout(resolve, 1000));
      continue;
    }
    const content = await answer.json?.().catch(() => undefined);
    if (answer.status === 204 || (answer.ok && content)) return content;
    if (answer.status === 401) events.dispatchEvent(new Event("refused"));
    throw Object.assign(new Error(refusal(answer.status, content?.detail)), { status: answer.status });
  }
}

export function setCountries(countries) {
  known.countries = countries.toSorted((one, other) => one.name.localeCompare(other.name));
  events.dispatchEvent(new Event("countries"));
}
