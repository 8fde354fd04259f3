// Changes to the registry's countries: one at a time, each with a notice of how it went.

import { SLOW, call, known, setCountries } from "./api.js";
import { tell } from "./dom.js";
import { plain } from "./words.js";

let isBusy = false;

/**
 * `request` holds the arguments of `call`. `done` gets the changed country and any remarks, and words the notice.
 * `files` maps the service's names for uploads to the user's. The list is updated from the answer, so that a failed
 * refresh cannot belie it.
 */
export async function change(name, failure, [method, path, parameters, body], done, files = undefined) {
  if (isBusy) return tell("bad", "Wait for the change that is under way.");
  const worded = (line) => plain(line, files, [name, ...known.countries.map((other) => other.name)]);
  isBusy = true;
  tell();
  const answer = await call(method, path, parameters, body, SLOW).catch((error) => error);
  isBusy = false;
  if (answer instanceof Error) return refused(failure, answer, worded);
  const country = answer?.country ?? answer, remarks = (answer?.remarks ?? []).map(worded);
  tell(remarks.length ? "warn" : "good", done(country, answer?.remarks), remarks);
  setCountries([...known.countries.filter((other) => other.name !== name), ...(country ? [country] : [])]);
  return true;
}

export function refused(failure, error, worded = plain) {
  if ([404, 409].includes(error.status)) call("GET", "countries").then(setCountries, () => {}); // someone else was first
  if (!error.status) return tell("bad", "It is not known whether the change was made.", [error.message]);
  return tell("bad", failure, error.message.split("\n").map((line) => worded(line)));
}
