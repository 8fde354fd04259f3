// One result, in full: the reason, the picture of its evidence, and the score.

import { facts, make } from "./dom.js";
import { needsReview } from "./results.js";
import { OUTCOMES, capital } from "./words.js";

const SUSPECT = -1, DOUBTFUL = -0.5; // shares of the evidence

export const claimWords = ({ country, cropped }) => `as ${country ?? "any country"}${cropped ? ", cut to the card" : ""}`;

export const badge = ({ outcome, verdict }) => make(
  "span.badges", make(`span.badge.${outcome}`, OUTCOMES[outcome]), needsReview(verdict) && make("span.badge.review", "Review"),
);

/** `marking` gives the controls that mark a side. */
export function describe(result, marking) {
  const { name, files, sentence, settings, verdict } = result;
  const heading = [make("div.row.top", make("h2.grow", name), badge(result)), make("p.lead", sentence)];
  if (!verdict) return heading;
  const common = [["Checked", capital(claimWords(settings))], ["Tell the customer", verdict.message]];
  if (!verdict.sides) return [...heading, marking(0), ...evidence(verdict, name, common)];
  return [...heading, facts(common), ...verdict.sides.map((side, place) => make(
    "div.side",
    make("div.row.top", make("h3.grow", files[side.position].name), badge({ outcome: side.outcome, verdict: side })),
    make("p", side.display.sentence),
    marking(place),
    evidence(side, files[side.position].name, []),
  ))];
}

function evidence(verdict, name, common) {
  const { picture, caption, insets = {}, notes = [], cues = {} } = verdict.display, shares = Object.values(cues);
  const closeUps = Object.entries(insets).map(([title, inset]) => figure(inset, "", title));
  // The score of a card that is of another design, or too poor to judge, says nothing about it.
  const isJudged = ["bona_fide", "attack"].includes(verdict.outcome), hasPassed = verdict.outcome === "bona_fide";
  return [
    ...notes.map((note) => make("p.hint", note)),
    picture && make("div.pictures", figure(picture, `The photo ${name}`, caption), make("div.insets", closeUps)),
    facts([
      ...common,
      verdict.earlier_cases.length && ["Seen before in", verdict.earlier_cases.join(", ")],
      isJudged && ["Card", verdict.country],
      isJudged && ["Score", scale(verdict)],
      ...Object.entries(cues).map(([words, share]) => [words, balance(share, shares, hasPassed)]),
    ]),
    hasPassed && shares.some((share) => share < DOUBTFUL)
      && make("p.hint", "These signs add up to the score. Not all speak for this card, but together they reach the pass mark."),
  ];
}

const figure = (src, alt, caption) => make("figure", make("img", { src, alt }), caption && make("figcaption", caption));

function stretch(selector, from, to) {
  const part = make(selector);
  Object.assign(part.style, { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` });
  return part;
}

export function scale({ outcome, score, threshold }) {
  // With two decimals, a near miss would read as a tie.
  const digits = score.toFixed(2) === threshold.toFixed(2) ? 4 : 2;
  const track = make("span.track", stretch(`i.${outcome}`, 0, score), stretch("i.mark", threshold, threshold));
  return [track, make("span", `${score.toFixed(digits)}, pass mark ${threshold.toFixed(digits)}`)];
}

/** A cue's share of the evidence, from the middle: a typical real card of the country has none. Red is for a card that failed. */
function balance(share, shares, hasPassed) {
  const end = 0.5 + share / (2 * Math.max(3, ...shares.map(Math.abs)));
  const suspect = hasPassed ? ["retry", "Off, but not enough to fail"] : ["attack", "Unlike real cards"];
  const [tone, words] = share < SUSPECT ? suspect : share < DOUBTFUL ? ["retry", "A little off"] : ["bona_fide", "Like real cards"];
  return [make("span.track", stretch(`i.${tone}`, 0.5, end), stretch("i.mark", 0.5, 0.5)), make("span", words)];
}
