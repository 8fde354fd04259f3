"""How often a calibration's bound holds on other documents: `python -m benchmarks.calibration DATA MODEL`.

DATA is `dlc2021-edges`, and only the types that MODEL was not fitted on are used. A type has at most eight documents,
so they are also pooled, as if they were one country with more.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewpad.calibration.record import CalibrationRecord, Scored
from fewpad.classes import BONA_FIDE
from fewpad.data.collection import read_collection
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto, by_country
from fewpad.detector.embedding import Embedding
from fewpad.errors import CalibrationError
from fewpad.evaluation.scorers import DetectorScorer
from fewpad.loading import load_model
from fewpad.progress import tracked

SUPPORTS, SPLITS, CONFIDENCE, TARGETS = 10, 40, 0.95, (0.1, 0.2, 0.3)


def splits(
    photos: Sequence[LabelledPhoto], features: dict[Path, Embedding], scorer: DetectorScorer
) -> Iterator[tuple[list[Scored], list[Scored]]]:
    """One document gives the shots. Half of the others are for the calibration, and half for the test."""
    rng = np.random.default_rng(0)
    attacked = sorted({photo.subject for photo in photos if photo.label != BONA_FIDE})
    for donor in rng.choice(attacked, SUPPORTS):
        group = [photos[place] for place in rng.permutation(len(photos)) if photos[place].subject == donor]
        shots = {c: [features[p.path] for p in group if p.label == c][:4] for c in {photo.label for photo in group}}
        others = [photo for photo in photos if photo.subject != donor]
        scores = [answer.score for answer in scorer.answers(shots, [features[photo.path] for photo in others])]
        scored = [Scored(photo.label, photo.subject, score) for photo, score in zip(others, scores, strict=True)]
        for _ in range(SPLITS):
            chosen = set(rng.permutation(sorted({photo.subject for photo in others}))[::2].tolist())
            yield [s for s in scored if s.subject in chosen], [s for s in scored if s.subject not in chosen]


def error_on(record: CalibrationRecord, test: list[Scored]) -> float | None:
    """None if the calibration is refused."""
    try:
        threshold = record.solved().threshold
    except CalibrationError:
        return None
    is_real = record.measure == "bpcer"
    errors = [(photo.score >= threshold) != is_real for photo in test if (photo.label == BONA_FIDE) == is_real]
    return float(np.mean(errors)) if errors else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    model = load_model(args.model)
    scorer = DetectorScorer(model, FittedPhotos.read(args.model, model.settings.fitted_on))
    types = [
        group
        for group in by_country(read_collection(args.data, cropped=True)).values()
        if not scorer.fitted_photos.has_seen(group)
    ]
    pooled = [replace(photo, subject=f"{photo.country} {photo.subject}") for group in types for photo in group]
    features = {p.path: e for p, e in zip(pooled, scorer.embed(tracked(pooled, "Embedding")), strict=True) if e}
    print(
        "| Documents | Target | Granted | Held | Mean error | Held, if each patch counted alone |\n" + "|---" * 6 + "|"
    )
    for name, groups in (("One type's", types), ("Pooled", [pooled])):
        pairs = [pair for photos in groups for pair in splits(photos, features, scorer)]
        for measure in ("apcer", "bpcer"):
            for target in TARGETS:
                blank = CalibrationRecord(measure=measure, target=target, confidence=CONFIDENCE, basis="", photos=())
                as_given = [error_on(blank.model_copy(update={"photos": sample}), test) for sample, test in pairs]
                as_strangers = [
                    error_on(blank.model_copy(update={"photos": [s._replace(subject=None) for s in sample]}), test)
                    for sample, test in pairs[::4]
                ]
                errors, naive = (
                    np.array([error for error in group if error is not None]) for group in (as_given, as_strangers)
                )
                held = f"{np.mean(errors <= target):.1%} | {errors.mean():.1%}" if len(errors) else " | "
                cells = f"{len(errors)} of {len(pairs)} | {held} | {np.mean(naive <= target):.1%}"
                print(f"| {name} | {measure.upper()} {target:.0%} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
