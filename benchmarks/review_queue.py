"""What labels teach, from the queue and at random: `python -m benchmarks.review_queue MODEL CAMERA_FOLDER...`.

Each folder has `bona_fide` and `screen` crops of one camera, which the model must not have been fitted on. A country
starts from four bona fide photos. Its traffic is the next of them, up to 60%, and one screen to every four. The other
bona fide photos and half of the screens measure it. Labels come four at a time, and a proposal is applied after each.
"""

import argparse
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import fewpad
from fewpad.progress import tracked

ROUNDS, LABELS_A_ROUND, SHOTS = 3, 4, 4
WAYS = ("queue", "random", "queue, with one label wrong")


def mean_errors(
    registry: fewpad.Registry,
    name: str,
    real: list[fewpad.Embedding],
    screens: list[fewpad.Embedding],
    way: str,
    draw: int,
) -> list[float]:
    """The mean of APCER and BPCER in percent, at the start and after each round."""
    rng, plainly = np.random.default_rng(draw), dict[str, Any](country=name, verify_type=False)
    real, screens = ([side[n] for n in rng.permutation(len(side))] for side in (real, screens))
    seen = len(real) * 6 // 10
    traffic = [("bona_fide", photo) for photo in real[SHOTS:seen]]
    traffic += [("screen", photo) for photo in screens[: max(4, len(traffic) // 4)]]

    def mean_error() -> float:
        sides = (registry.check_many(side, **plainly) for side in (real[seen:], screens[len(screens) // 2 :]))
        passed = [np.mean([(each.score or 0) >= (each.threshold or 1) for each in side]) for side in sides]
        return float(50 * (1 - passed[0] + passed[1]))

    registry.register_country(real[:SHOTS], name)
    truth, errors = {}, [mean_error()]
    for number in rng.permutation(len(traffic)):
        truth[reference := f"{name} {number}"], photo = traffic[number]
        registry.check(photo, case=reference, subject=photo.name, **plainly)
    for round_number in range(ROUNDS):
        if way == "random":
            chosen = registry.cases(country=name, labelled=False)[:LABELS_A_ROUND]
        else:
            chosen = registry.review_queue(name, LABELS_A_ROUND)
        labels = {case.reference: truth[case.reference] for case in chosen}
        if way == WAYS[2] and round_number == 1 and chosen:
            slip = chosen[rng.integers(len(chosen))].reference
            labels[slip] = "screen" if labels[slip] == "bona_fide" else "bona_fide"
        registry.label_many(labels)
        registry.propose(name).apply()
        errors.append(mean_error())
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("cameras", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    errors = defaultdict[str, list[list[float]]](list)
    for camera in arguments.cameras:
        with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, arguments.model) as registry:
            real, screens = (registry.embed(camera / label, cropped=True) for label in ("bona_fide", "screen"))
            for way in tracked(WAYS, camera.name, "way"):
                found = [mean_errors(registry, f"{way} {n}", real, screens, way, n) for n in range(arguments.draws)]
                errors[way] += found
                print(f"{camera.name}, {way}: {np.mean(found, axis=0).round(1)}", flush=True)
    print(f"The mean of APCER and BPCER, after 0 to {ROUNDS * LABELS_A_ROUND} labels:")
    for way, found in errors.items():
        print(f"  {way}: {np.mean(found, axis=0).round(1)}")


if __name__ == "__main__":
    main()
