"""The composite check on edits made by script: `python -m benchmarks.composites DATA`.

DATA holds `dlc2021/clips/`, `midv500/` and `portraits.json`. The edits here share no code with those of training. The
tables count the check alone, on frames with no flaw that would send them back, and are the same for both presets.
"""

import argparse
import json
import string
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from experiments.annotated_frames import AnnotatedFrame, dlc2021_frames, midv500_frames
from fewpad.arrays import Floats, Pixels
from fewpad.detector.assessor import Assessor
from fewpad.detector.composite.check import SEAMS
from fewpad.detector.composite.networks import REGIONS
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import LAYOUT
from fewpad.detector.model import Model
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import UNIT_SQUARE, grown, rectangle, rectified, size_of, to_photo
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.progress import tracked
from fewpad.runtime.vector_index import VectorIndex

UNSEEN = ("aze_passport", "est_id", "rus_internalpassport", "14", "22", "43")  # by training
PORTRAIT, LABEL = (300, 390), (380, 60)
UNTOUCHED = "untouched"

Edit = Callable[[Generator, Pixels, Floats, Floats, Pixels], None]  # a frame, its portrait, a line beside it, a donor


def lay(frame: Pixels, corners: Floats, patch: Floats | Pixels, feather: int = 0) -> None:
    left, top, width, height = cv2.boundingRect(corners.clip(0).astype(np.float32))
    under = frame[top : top + height, left : left + width]
    cover = np.pad(np.ones(np.subtract(patch.shape[:2], 2 * feather), np.float32), feather, "linear_ramp")
    matrix = cv2.getPerspectiveTransform(rectangle(size_of(patch)), (corners - (left, top)).astype(np.float32))
    paint = cv2.warpPerspective(patch.astype(np.float32), matrix, size_of(under), borderMode=cv2.BORDER_REPLICATE)
    under[:] = (under + cv2.warpPerspective(cover, matrix, size_of(under))[..., None] * (paint - under)).clip(0, 255)


def paper_of(picture: Pixels) -> Floats:
    return np.quantile(picture[::4, ::4], 0.8, axis=(0, 1)) + 1


def askew(rng: Generator, corners: Floats, share: float) -> Floats:
    return corners + rng.normal(0, share * np.ptp(corners, axis=0).max(), (4, 2))


def label(rng: Generator, paper: Floats) -> Floats:
    text, letters = Image.new("L", LABEL), "".join(rng.choice(list(string.ascii_uppercase), 10))
    ImageDraw.Draw(text).text((6, 6), letters, 255, ImageFont.load_default(int(rng.uniform(30, 46))))
    return paper * (1 - 0.8 / 255 * np.asarray(text)[..., None])


def stick(rng: Generator, frame: Pixels, corners: Floats, patch: Floats) -> None:
    """As paper would lie: a little crooked, with a shadow."""
    corners = askew(rng, corners, 0.008)
    shadow = (grown(corners, 0.015) + rng.normal(0, 2, 2)).astype(np.float32)
    lay(frame, shadow, 0.65 * rectified(frame, shadow, size_of(patch)), feather=4)
    lay(frame, corners, patch)


def pasted(rng: Generator, frame: Pixels, portrait: Floats, _: Floats, donor: Pixels) -> None:
    lay(frame, askew(rng, portrait, 0.02), donor)


def blended(_: Generator, frame: Pixels, portrait: Floats, __: Floats, donor: Pixels) -> None:
    lay(frame, portrait, donor * paper_of(rectified(frame, portrait, PORTRAIT)) / paper_of(donor), feather=18)


def paper_portrait(rng: Generator, frame: Pixels, portrait: Floats, line: Floats, donor: Pixels) -> None:
    stick(rng, frame, portrait, 1.08 * donor * paper_of(rectified(frame, line, LABEL)) / paper_of(donor))


def overwritten(rng: Generator, frame: Pixels, _: Floats, line: Floats, __: Pixels) -> None:
    lay(frame, line, label(rng, 0.98 * paper_of(rectified(frame, line, LABEL))))


def paper_label(rng: Generator, frame: Pixels, _: Floats, line: Floats, __: Pixels) -> None:
    stick(rng, frame, line, label(rng, 1.1 * paper_of(rectified(frame, line, LABEL))))


EDITS: dict[str, Edit] = {edit.__name__: edit for edit in (pasted, blended, paper_portrait, overwritten, paper_label)}


class Frames:
    def __init__(self, data: Path, model: Model, types: list[str]) -> None:
        boxes = json.loads((data / "portraits.json").read_text())
        self.boxes, self.model = {code: np.reshape(box, (2, 2)) for code, box in boxes.items()}, model
        self.dlc = [frame for frame in dlc2021_frames(data / "dlc2021/clips") if frame.country in types]
        self.midv = [frame for frame in midv500_frames(data / "midv500") if frame.country in types]
        self.rng = np.random.default_rng(0)

    def split(self, code: str) -> tuple[list[AnnotatedFrame], list[AnnotatedFrame], list[AnnotatedFrame]]:
        """The support, the queries, and the frames to take portraits from."""
        if own := [frame for frame in self.midv if frame.country == code]:
            return own[:4], own[4:], [frame for frame in self.midv if frame.country != code]
        own = [frame for frame in self.dlc if frame.country == code]
        support = list({frame.subject: frame for frame in own}.values())[:4]
        holders = {frame.subject for frame in support}
        return support, [frame for frame in own if frame.subject not in holders], support

    def corners(self, frame: AnnotatedFrame, box: Floats) -> Floats:
        return to_photo(box[0] + UNIT_SQUARE * (box[1] - box[0]), frame.quad)

    def embedded(self, frame: AnnotatedFrame, donors: list[AnnotatedFrame], edits: list[str]) -> dict[str, Embedding]:
        pixels, box = decode(frame.path), self.boxes[frame.country]
        found = {UNTOUCHED: embed(self.model, pixels)}
        others = [other for other in donors if other is not frame]
        donor = others[self.rng.integers(len(others))]
        face = rectified(decode(donor.path), self.corners(donor, self.boxes[donor.country]), PORTRAIT)
        start = (box[1, 0] + 0.05 if box[0, 0] < 0.5 else box[0, 0] - 0.36, self.rng.uniform(0.2, 0.6))
        line = self.corners(frame, start + np.array([(0, 0), (0.32, 0.075)]))
        for name in edits if found[UNTOUCHED].quad else []:
            EDITS[name](self.rng, edited := pixels.copy(), self.corners(frame, box), line, face)
            found[name] = embed(self.model, edited, quad=found[UNTOUCHED].quad)
        return found


def memory_alone(support: list[Embedding], query: Embedding) -> float:
    """As PatchCore scores: how far the most novel regions lie from any region of the shots."""

    def rows(grid: Floats) -> Floats:
        return np.ascontiguousarray(grid.reshape(len(grid), -1).T)

    memory = VectorIndex(len(query.features[REGIONS]), "l2")
    memory.add(np.vstack([rows(shot.features[REGIONS]) for shot in support]))
    return float(np.sort(memory.search(rows(query.features[REGIONS]), 1)[0], axis=None)[-4:].mean())


def measure(frames: Frames, types: list[str]) -> dict[str, dict[str, list[float]]]:
    """Scores, by what was scored and by edit. A silent check scores minus infinity."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for code in tracked(types, "Types"):
        support, queries, donors = frames.split(code)
        own = [frames.embedded(frame, donors, ["pasted", "blended"]) for frame in support]
        genuine = [shot[UNTOUCHED] for shot in own]
        shots = {"bona_fide": [shot.features for shot in genuine]}
        composites = [shot[name].features for shot in own for name in shot if name != UNTOUCHED]
        plain = Assessor(frames.model, shots)
        judges = {
            "all": plain,
            "DLC-2021" if support[0].subject else "MIDV-500": plain,
            "one shot": Assessor(frames.model, {"bona_fide": shots["bona_fide"][:1]}),
            "composite shots": Assessor(frames.model, shots | {"composite": composites}),
        }
        for found in (frames.embedded(frame, donors, list(EDITS)) for frame in queries):
            if (
                not found[UNTOUCHED].quad
                or found[UNTOUCHED].flaws
                or not plain.design.fits(found[UNTOUCHED].features[LAYOUT])
            ):
                continue
            for edit, embedding in found.items():
                scores["memory alone"][edit].append(memory_alone(genuine, embedding))
                for name, judge in judges.items():
                    scores[name][edit].append(judge.assess(embedding).measures.get(SEAMS, -np.inf))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--types", nargs="+", default=list(UNSEEN))
    args = parser.parse_args()
    model = with_shipped_parts(Model.load("fast"))
    scores, limit = (
        measure(Frames(args.data, model, args.types), args.types),
        model.policy.gates.unclear_part.max_log_odds,
    )

    def row(name: str, own: dict[str, list[float]], limit: float) -> None:
        shares = (f"{100 * np.mean(np.greater(own[edit], limit)):.0f}" for edit in (UNTOUCHED, *EDITS))
        print(f"| {name} | {len(own[UNTOUCHED])} |", " | ".join(shares), "|")

    print("| Stopped, in percent | Frames |", " | ".join((UNTOUCHED, *EDITS)), "|")
    memory = scores.pop("memory alone")
    for name, own in scores.items():
        row(name, own, limit)
    row("all, called an attack", scores["all"], model.policy.vetoes.composite.max or 0)
    row("memory alone, at 5% stopped", memory, float(np.quantile(memory[UNTOUCHED], 0.95)))
    for other in np.arange(-1, 4.1, 0.5).tolist():
        row(f"limit {other}", scores["all"], other)


if __name__ == "__main__":
    main()
