// Guide the customer until there are a few good frames of each side.

import { pause } from "./service.js";

const FRAMES_A_SIDE = 3; // in a row, so the card has settled
const PREVIEW_INTERVAL = 250; // milliseconds. The service takes five previews a second

/** Of at least `sides` sides. `view` shows hints and outlines, and knows whether the shutter has been pressed. */
export async function guidedFrames(camera, service, view, sides, signal) {
  const files = [];
  const sidesDone = [];
  let run = [];
  view.takeShutter(); // a press that came too late for the last try must not spend this one
  while (sidesDone.length < sides) {
    const paced = pause(PREVIEW_INTERVAL);
    const isPressed = view.takeShutter();
    const preview = await camera.preview();
    const guidance = await service.guidance(preview.jpeg, signal);
    const hint = guidance && hintFor(guidance, sidesDone);
    const isForced = isPressed && hint && (guidance.side === null || !sidesDone.includes(guidance.side));
    view.outline(guidance?.quad, preview);
    if (hint) view.say(hint);
    await paced; // before a photo is encoded, which would hold the hint up
    run = hint === "ready" ? run.filter(({ side }) => side === guidance.side) : [];
    if (hint === "ready" || isForced) {
      run.push({ side: guidance.side, jpeg: camera.photo() });
      if (isForced || run.length === FRAMES_A_SIDE) {
        files.push(...run.splice(0).map(({ jpeg }) => jpeg));
        sidesDone.push(guidance.side);
        sides = Math.max(sides, guidance.sides);
        view.takeShutter(); // the second half of a double tap
      }
    }
  }
  return files.map((jpeg, number) => new File([jpeg], `frame-${number + 1}.jpg`, { type: jpeg.type }));
}

/** After the first side, only another side of a registered document is captured. */
function hintFor({ hint, side }, sidesDone) {
  const isUnknown = side === null && (hint === "ready" || hint === "no_card");
  return sidesDone.length && (isUnknown || sidesDone.includes(side)) ? "turn_over" : hint;
}
