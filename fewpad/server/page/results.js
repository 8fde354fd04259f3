// One row of the list of checks: its upload, and the latest answer. An upload is one file, or a document's sides.

import { call } from "./api.js";
import { OUTCOMES, plain } from "./words.js";

const NOT_FOR_CUT_PHOTOS = "This country takes only whole photos. Untick “already cut to the card”, and check a whole one.";
const DOCUMENT_RULES = ["missing_side", "mixed_types", "sides_in_doubt"];

/** The files of each upload. Sides that were dropped in one folder, or in none, are one document. */
export function uploadsOf(files, isDocument) {
  return isDocument ? [...Map.groupBy(files, ({ name }) => name.replace(/[^/]*$/, "")).values()] : files.map((file) => [file]);
}

/** Checks an upload, and gives the fields of its result. With a `reference` the service keeps a case. */
export async function answerTo({ files, isDocument }, settings, { signal, reference, subject }) {
  const form = new FormData();
  for (const { file } of files) form.append("photo", file, "photo");
  const [path, body] = isDocument ? ["check/document", form] : ["check", files[0].file];
  const verdict = await call("POST", path, { ...settings, case: reference, display: true }, body, { signal, subject });
  const sentence = sentenceOf(verdict, settings, files);
  return { name: nameOf(files), files, settings, outcome: verdict.outcome, sentence, verdict, time: new Date() };
}

export const nameOf = (files) => files.map(({ name }) => name).join(" + ");
export const sidesOf = (verdict) => (verdict ? verdict.sides ?? [verdict] : []);
export const needsReview = (verdict) => sidesOf(verdict).some(({ review }) => review);

/** The side whose verdict became the document's, or else the first. */
export const decidingSide = (verdict) => sidesOf(verdict).find(({ rule }) => rule === verdict.rule) ?? sidesOf(verdict)[0];

function sentenceOf(verdict, { cropped }, files) {
  if (cropped && verdict.outcome === "retry" && verdict.reasons.flat_picture) return NOT_FOR_CUT_PHOTOS;
  if (!verdict.sides) return verdict.display.sentence;
  if (verdict.outcome === "bona_fide") return "Every side is there, and each looks like the real card.";
  const side = decidingSide(verdict), countries = verdict.sides.map(({ country }) => country).filter(Boolean);
  return DOCUMENT_RULES.includes(verdict.rule)
    ? plain(verdict.reasons[verdict.rule], undefined, countries)
    : `${files[side.position].name}: ${side.display.sentence}`;
}

/** Why an upload was not checked. The service calls its files "photo 1" and so on. */
export function faultOf(error, files) {
  const names = new Map(files.map(({ name }, index) => [`photo ${index + 1}`, name]));
  return plain(files.length > 1 ? error.message : error.message.replace(/^photo 1: /, ""), names);
}

export const csvRows = (results, markWords) => [
  ["file", "time", "result", "needs review", "why", "claimed", "cut to the card", "country", "score", "pass mark", "rule", "tell the customer", "mark", "kept as"],
  ...results.map((result) => {
    const { name, time, outcome, sentence, settings: { country, cropped }, verdict, cases } = result;
    const ofSides = (field) => sidesOf(verdict).map((side) => side[field]).join(" + ");
    return [
      name, time.toISOString(), OUTCOMES[outcome], needsReview(verdict) ? "yes" : "", sentence, country, cropped ? "yes" : "",
      ofSides("country"), ofSides("score"), ofSides("threshold"), verdict?.rule, verdict?.message, markWords(result), cases?.[0].reference,
    ];
  }),
];
