"""The composite check on edits made by script: `python -m benchmarks.composites DATA`.

DATA holds `dlc2021/clips/`, `midv500/` and `portraits.json`. The tables count the check alone, on the designs that it
never trained on and on frames with no flaw that would send them back. They are the same for both presets.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from benchmarks.composite_edits import (
    FORGERIES,
    LOOKS,
    PORTRAIT,
    VALUES,
    Change,
    Target,
    blended,
    edited,
    evened,
    overwritten,
    pasted,
)
from experiments.annotated_frames import AnnotatedFrame, dlc2021_frames, midv500_frames
from fewpad.arrays import Floats, Pixels
from fewpad.detector.assessor import Assessor
from fewpad.detector.composite_check import SEAMS
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import LAYOUT
from fewpad.detector.model import Model
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import UNIT_SQUARE, grown, rectified, to_photo
from fewpad.loading import load_model
from fewpad.progress import tracked

UNTOUCHED = "untouched"

Scores = dict[str, list[float]]  # by change


class Frames:
    def __init__(self, data: Path, model: Model) -> None:
        boxes = json.loads((data / "portraits.json").read_text())
        self.boxes, self.model = {code: np.reshape(box, (2, 2)) for code, box in boxes.items()}, model
        self.dlc = [frame for frame in dlc2021_frames(data / "dlc2021/clips") if frame.country in VALUES]
        self.midv = [frame for frame in midv500_frames(data / "midv500") if frame.country in VALUES]
        self.rng = np.random.default_rng(0)

    def split(self, code: str) -> tuple[list[AnnotatedFrame], list[AnnotatedFrame], list[AnnotatedFrame]]:
        """The support, the queries, and the frames to take portraits from."""
        if frames := [frame for frame in self.midv if frame.country == code]:
            return frames[:4], frames[4:], [frame for frame in self.midv if frame.country != code]
        frames = [frame for frame in self.dlc if frame.country == code]
        support = list({frame.subject: frame for frame in frames}.values())[:4]
        holders = {frame.subject for frame in support}
        return support, [frame for frame in frames if frame.subject not in holders], frames

    def portrait(self, frame: AnnotatedFrame) -> Pixels:
        box = self.boxes[frame.country]
        return rectified(decode(frame.path), to_photo(box[0] + UNIT_SQUARE * (box[1] - box[0]), frame.quad), PORTRAIT)

    def embedded(
        self,
        frame: AnnotatedFrame,
        donors: list[AnnotatedFrame],
        changes: Iterable[Change],
        also_evened: Collection[Change] = (),
    ) -> dict[str, Embedding]:
        found = {UNTOUCHED: embed(self.model, pixels := decode(frame.path))}
        if (quad := found[UNTOUCHED].quad) is None:
            return found
        others = [other for other in donors if (other.country, other.subject) != (frame.country, frame.subject)]
        around: Floats = grown(frame.quad, 0.2).clip(0)  # editing a whole 4K frame is slow
        low, high = around.min(axis=0).astype(int), around.max(axis=0).astype(int)
        boxes = self.boxes[frame.country], np.reshape(VALUES[frame.country], (2, 2))
        donor = self.portrait(others[self.rng.integers(len(others))])
        target = Target(pixels[low[1] : high[1], low[0] : high[0]], (frame.quad - low).astype("f4"), *boxes, donor)
        for change in changes:
            found[change.__name__] = embed(self.model, changed := edited(change, self.rng, target), quad=quad - low)
            if change in also_evened:
                found[f"{change.__name__}, evened"] = embed(self.model, evened(changed, target.quad), quad=quad - low)
        return found


def measure(frames: Frames) -> dict[str, Scores]:
    """Log-odds of an edit, by group of frames or kind of support. A silent check scores minus infinity."""
    scores: dict[str, Scores] = defaultdict(lambda: defaultdict(list))
    for code in tracked(VALUES, "Types"):
        support, queries, donors = frames.split(code)
        shots = [frames.embedded(frame, donors, [pasted, blended]) for frame in support]
        genuine = [shot.pop(UNTOUCHED).features for shot in shots]
        composites = [embedding.features for shot in shots for embedding in shot.values()]
        plain = Assessor(frames.model, {"bona_fide": genuine})
        judges = {
            "all": plain,
            "DLC-2021" if support[0].subject else "MIDV-500": plain,
            "one shot": Assessor(frames.model, {"bona_fide": genuine[:1]}),
            "composite shots": Assessor(frames.model, {"bona_fide": genuine, "composite": composites}),
        }
        for found in (frames.embedded(frame, donors, FORGERIES + LOOKS, [pasted, overwritten]) for frame in queries):
            if found[UNTOUCHED].flaws or not plain.design.fits(found[UNTOUCHED].features[LAYOUT]):
                continue
            for change, embedding in found.items():
                for name, judge in judges.items():
                    scores[name][change].append(judge.assess(embedding).measures.get(SEAMS, -np.inf))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    args = parser.parse_args()
    model = load_model(args.model)
    groups, limit = measure(Frames(args.data, model)), model.policy.gates.unclear_part.max_log_odds

    def row(name: str, scores: Scores, limit: float) -> None:
        shares = (f"{100 * np.mean(np.greater(values, limit)):.0f}" for values in scores.values())
        print(f"| {name} | {len(scores[UNTOUCHED])} |", " | ".join(shares), "|")

    print("| Stopped, in percent | Frames |", " | ".join(groups["all"]), "|")
    for name, scores in groups.items():
        row(name, scores, limit)
    row("all, called an attack", groups["all"], model.policy.vetoes.composite.max or np.inf)
    for other in np.arange(-1, 4.1, 0.5).tolist():
        row(f"limit {other}", groups["all"], other)
    for change in (UNTOUCHED, *(look.__name__ for look in LOOKS)):
        shift = np.median(np.subtract(groups["all"][change], groups["all"][UNTOUCHED]))
        highest = max(max(scores[change]) for scores in groups.values())
        print(f"{change}: the log-odds move by a median of {shift:+.2f}, and reach {highest:.1f}")


if __name__ == "__main__":
    main()
