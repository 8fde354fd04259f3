// The library's terms, in the words of staff. Why a photo got its verdict comes from the service.

export const OUTCOMES = {
  bona_fide: "Real", attack: "Fake", retry: "Retake", unknown_type: "Unknown card", failed: "Not checked", waiting: "Checking…",
};

/** The classes of a support set: [one, several, what they are, the names of folders that hold them]. */
export const KINDS = {
  bona_fide: ["real card", "real cards", "The card itself, in front of the camera", /^(bona[ _-]?fide|genuine|real)$/i],
  print: ["paper print", "paper prints", "A printout or photocopy of the card", /^prints?$/i],
  screen: ["screen", "screens", "The card shown on a phone or monitor", /^screens?$/i],
  pvc: ["plastic copy", "plastic copies", "The design printed on a blank card", /^pvcs?$/i],
  composite: ["altered card", "altered cards", "A swapped portrait or overwritten text", /^composites?$/i],
  specimen: ["official sample", "official samples", "The issuer's own picture of the design", /^specimens?$/i],
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export function kindName(kind, count = 2) {
  const names = Object.hasOwn(KINDS, kind) ? KINDS[kind] : kind === "attack" && ["other fake", "other fakes"];
  return names ? names[count === 1 ? 0 : 1] : kind.replaceAll("_", " ");
}
export const photos = (count) => `${count} photo${count === 1 ? "" : "s"}`;
export const counted = (shots) => (
  Object.entries(shots).map(([kind, count]) => `${count} ${kindName(kind, count)}`).join(", ") || "no photos"
);

export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const TERMS = [
  [/pass cropped=True[^.]*/gi, "tick “The photos are already cut to the card”"],
  [/Give prints as 'print'/g, "Put prints under “Paper prints”"],
  [/,? or (?=[^.,]*force=True)/g, ". "],
  [/[^.\n]*force=True[^.\n]*\.?/g, " If the photos are right, whoever runs the service can overrule this."],
  [/(?<=damaged) \(.*/g, ""], // a decoder's own message
  [/(?<=poor photo) \([^)]*\)| \(similarity [^)]*\)|, as in OpenCV.*?the file/g, ""], // codes and measures
  [/[^.\n]*(\w=\w|--\w|`)[^.\n]*\.?/g, ""], // advice for programmers
  [/'?bona.fide'?/g, "real"],
  [/'?specimen'?/g, "official sample"],
  [/\bsupport set\b/g, "country"],
  [/\bsupport (?=photos)/g, ""],
  [/\bshot \d+/g, "a photo that is registered already"],
  [/\b1 shots\b/g, "1 photo"],
  [/\bshot(s?)\b/g, "photo$1"],
  [/^(moved to model|priors).*/, "the detector was updated"],
  [/\battack(s?)\b/g, "fake$1"],
  [/\blabell?(ed|s)?\b/g, "mark$1"],
  [/\bspecies\b/g, "kind"],
  [/\bthreshold\b/g, "pass mark"],
  [/\brolled back\b/g, "went back"],
  [/\b(a) (?=official)/gi, "$1n "],
  [/\b(a)n (?=fake)/gi, "$1 "],
];

const reworded = (text) => TERMS.reduce((sofar, [term, words]) => sofar.replace(term, words), text);
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A message of the library's. `files` maps what it calls an upload, such as "print 2", to the file's name. */
export function plain(message, files = new Map(), countries = []) {
  // Names are the user's own words, and stay as they are.
  const kept = countries.filter((name) => reworded(name) !== name).sort((one, other) => other.length - one.length);
  const patterns = [`(?:photo|${Object.keys(KINDS).join("|")}) \\d+`, ...kept.map(escaped)];
  const parts = message.split(new RegExp(`(?<!\\w)(${patterns.join("|")})(?!\\w)`));
  const text = parts.map((part) => files.get(part) ?? (kept.includes(part) ? part : reworded(part))).join("").trim();
  const startsWithName = [...files.values(), ...countries].some((name) => text.startsWith(name));
  return (startsWithName ? text : capital(text)).replace(/[^.]$/, "$&.");
}

const REFUSALS = {
  0: "No answer came from the service. Check your connection.",
  401: "You are not signed in.",
  403: "You are not allowed to do this.",
  408: "The upload was too slow. Try again.",
  415: "This service is not set up for videos. Use a photo.",
  429: "The service is busy. Try again in a minute.",
};

/** Only the library's own refusals say something that staff can act on, and `plain` rewords those. */
export function refusal(status, detail) {
  if (status === 404) return detail?.startsWith("No country") ? "This country is no longer registered." : "It is no longer kept.";
  const isTheLibrarys = [409, 413, 422].includes(status) && detail;
  return REFUSALS[status] ?? (isTheLibrarys ? detail : "The service has a problem. Try again, or tell whoever runs it.");
}
