// One result, in full: the reason, the picture of its evidence, and the score.

import { make } from "./dom.js";
import { OUTCOMES, capital } from "./words.js";

export const claimWords = ({ country, cropped }) => `as ${country ?? "any country"}${cropped ? ", cut to the card" : ""}`;

export const badge = ({ outcome, verdict }) => make(
  "span.badges", make(`span.badge.${outcome}`, OUTCOMES[outcome]), verdict?.review && make("span.badge.review", "Review"),
);

export function describe(result) {
  const { name, outcome, sentence, settings, verdict } = result;
  const heading = make("div.row.top", make("h2.grow", name), badge(result));
  if (!verdict) return [heading, make("p.lead", sentence)];
  const { picture, caption, insets, notes, cues } = verdict.display;
  const closeUps = Object.entries(insets).map(([title, inset]) => figure(inset, "", title));
  // The score of a card that is of another design, or too poor to judge, says nothing about it.
  const isJudged = ["bona_fide", "attack"].includes(outcome);
  const facts = [
    ["Checked", capital(claimWords(settings))],
    ["Tell the customer", verdict.message],
    isJudged && ["Card", verdict.country],
    isJudged && ["Score", scale(verdict)],
    ...Object.entries(cues).map(([words, share]) => [words, balance(share, Object.values(cues))]),
  ];
  return [
    heading,
    make("p.lead", sentence),
    ...notes.map((note) => make("p.hint", note)),
    make("div.pictures", figure(picture, `The photo ${name}`, caption), make("div.insets", closeUps)),
    make("dl", facts.filter(Boolean).flatMap(([term, value]) => [make("dt", term), make("dd", value)])),
  ];
}

const figure = (src, alt, caption) => make("figure", make("img", { src, alt }), caption && make("figcaption", caption));

function stretch(selector, from, to) {
  const part = make(selector);
  Object.assign(part.style, { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` });
  return part;
}

function scale({ outcome, score, threshold }) {
  // With two decimals, a near miss would read as a tie.
  const digits = score.toFixed(2) === threshold.toFixed(2) ? 4 : 2;
  const track = make("span.track", stretch(`i.${outcome}`, 0, score), stretch("i.mark", threshold, threshold));
  return [track, make("span", `${score.toFixed(digits)}, pass mark ${threshold.toFixed(digits)}`)];
}

/** A cue's share of the evidence, from the middle: a typical real card of the country has none. */
function balance(share, shares) {
  const end = 0.5 + share / (2 * Math.max(3, ...shares.map(Math.abs)));
  const [tone, words] = share < -1 ? ["attack", "Unlike real cards"] : share < -0.5 ? ["retry", "A little off"] : ["bona_fide", "Like real cards"];
  return [make("span.track", stretch(`i.${tone}`, 0.5, end), stretch("i.mark", 0.5, 0.5)), make("span", words)];
}
