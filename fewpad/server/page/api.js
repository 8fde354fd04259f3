// Calls to the service, and what the page knows of it.

import { refusal } from "./words.js";

const MAX_TRIES = 30;
const SECONDS = 90; // the service gives an upload 60
export const SLOW = { seconds: 600 }; // for work on many photos or cases

export const known = { isAdmin: false, countries: [] };
export const events = new EventTarget(); // "countries" when they change, "refused" when the token is, and a view's id when it opens

/** Throws an error with a `status` (0 if no answer came in time), and a message fit for staff. `signal` calls it off. */
export async function call(method, path, parameters = {}, body = undefined, { seconds = SECONDS, signal, subject } = {}) {
  const token = sessionStorage.getItem("token"), headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (subject) headers["Fewpad-Subject"] = encodeURIComponent(subject); // proxies log addresses
  // The service goes by content, and would take a file named *.json for a JSON body.
  if (body instanceof Blob) headers["Content-Type"] = "application/octet-stream";
  const request = { method, body, headers, signal: AbortSignal.any([AbortSignal.timeout(1000 * seconds), signal ?? []].flat()) };
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== ""));
  for (let tries = 1; ; tries++) {
    const answer = await fetch(`${path}?${query}`, request).catch(() => ({ status: 0 }));
    if (answer.status === 429 && tries < MAX_TRIES) {
      await new Promise((resolve) => setTimeout(resolve, 1000));
      continue;
    }
    const isFile = answer.ok && answer.headers.has("content-disposition");
    const content = await (isFile ? answer.blob() : answer.json?.())?.catch(() => undefined);
    if (answer.status === 204 || (answer.ok && content)) return content;
    if (answer.status === 401 && token === sessionStorage.getItem("token")) events.dispatchEvent(new Event("refused"));
    const status = answer.ok ? 0 : answer.status; // an answer that broke off is none
    throw Object.assign(new Error(refusal(status, content?.detail)), { status });
  }
}

export function setCountries(countries) {
  known.countries = countries.toSorted((one, other) => one.name.localeCompare(other.name));
  events.dispatchEvent(new Event("countries"));
}
