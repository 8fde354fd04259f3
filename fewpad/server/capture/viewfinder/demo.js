// `fewpad demo --serve`. This page plays the operator's back end too, which a real page must never do.

import "../capture/element.js";

const APPROACH = 2500; // milliseconds in which the card comes closer. The camera then takes as long to focus
const TURNING = 2000;
const OUTCOMES = { bona_fide: "Real", attack: "Fake", retry: "Retake", unknown_type: "Unknown card" };

const capture = document.querySelector("fewpad-capture");
const buttons = document.querySelectorAll("button");
let session, sides;

async function picture(name) {
  return createImageBitmap(await (await fetch(`${name}.jpg`)).blob());
}

// In place of a camera: the front comes closer and into focus, and is turned over on request.
navigator.mediaDevices.getUserMedia = async () => {
  const [front, back] = sides;
  const { width, height } = front;
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const [context, stream, began] = [canvas.getContext("2d"), canvas.captureStream(), Date.now()];
  let turned = Infinity;
  const timer = setInterval(() => {
    if (!stream.active) return clearInterval(timer);
    if (capture.dataset.says === "turn_over") turned = Math.min(turned, Date.now() + TURNING);
    const progress = (Date.now() - began) / APPROACH;
    const scale = Math.min(1, 0.45 + 0.55 * progress ** 4);
    context.filter = progress < 2 ? "blur(4px)" : "none";
    context.fillStyle = "#5c4630";
    context.fillRect(0, 0, width, height);
    context.setTransform(scale, 0, 0, scale, (width * (1 - scale)) / 2, (height * (1 - scale)) / 2);
    context.drawImage(Date.now() < turned ? front : back, 0, 0);
    context.resetTransform();
  }, 100);
  return stream;
};

async function showSession() {
  const { state, tries_left: triesLeft, verdict } = await (await fetch(`../sessions/${session.id}`)).json();
  const rows = { State: state, "Tries left": triesLeft };
  if (verdict) {
    rows.Verdict = OUTCOMES[verdict.outcome];
    rows.Rule = verdict.rule;
    rows.Scores = verdict.sides.map((side) => `${side.country}: ${side.score?.toFixed(2) ?? "none"}`).join("\n");
    rows["SHA-256 of the photos"] = verdict.photos.map((digest) => `${digest.slice(0, 16)}…`).join("\n");
  }
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const cells = Object.entries(rows).flatMap(([name, value]) => [cell("dt", name), cell("dd", value)]);
  document.querySelector("dl").replaceChildren(...cells);
}

for (const button of buttons) {
  button.onclick = async () => {
    for (const each of buttons) each.ariaPressed = each === button;
    sides = await Promise.all(["front", "back"].map((side) => picture(`${side}-${button.value}`)));
    session = await (await fetch("../sessions", { method: "POST" })).json();
    capture.setAttribute("session", session.id);
    capture.setAttribute("token", session.token);
    await showSession();
  };
}
addEventListener("fewpad-done", showSession);
