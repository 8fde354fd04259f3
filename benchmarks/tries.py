"""What three tries do to the share of attacks that pass: `python -m benchmarks.tries CAMERA MODEL [CAMERA MODEL...]`.

Each CAMERA is a folder of `<class>/<photo>`, and its MODEL must have been fitted without it. A try is one photo, drawn
at random from that camera's photos of its class.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.folders import read_country
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.model import Model
from fewpad.loading import load_model
from fewpad.runtime.parallel import mapped
from fewpad.server.capture.judging import side_fault

SHOTS, DRAWS, TRIES = 4, 20, 3


def cameras_and_models(description: str | None) -> Iterator[tuple[Path, Model]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pairs", nargs="+", metavar="CAMERA MODEL")
    pairs = parser.parse_args().pairs
    return ((Path(camera), load_model(model)) for camera, model in zip(pairs[::2], pairs[1::2], strict=True))


def embedded(model: Model, photos: Sequence[Path | bytes]) -> list[Embedding]:
    return list(mapped(lambda photo: embed(model, photo, cropped=True), photos))


def photos_by_class(camera: Path) -> dict[str, list[Path]]:
    classes = defaultdict(list)
    for photo in read_country(camera):
        classes[photo.label].append(photo.path)
    return classes


def episodes(model: Model, photos: Mapping[str, list[Embedding]]) -> Iterator[tuple[Assessor, str, list[int]]]:
    """For each draw of shots and each class: the registered camera, the class, and the numbers of its queries."""
    rng = np.random.default_rng(0)
    for _ in range(DRAWS):
        orders = {label: rng.permutation(len(each)).tolist() for label, each in photos.items()}
        shots = {label: [photos[label][n].features for n in order[:SHOTS]] for label, order in orders.items()}
        assessor = Assessor(model, shots, "camera")
        yield from ((assessor, label, order[SHOTS:]) for label, order in orders.items())


def passing(assessor: Assessor, queries: list[Embedding]) -> list[float]:
    """The chance to pass: with one try, in a session, and by trying until it does."""
    tries = [(query, assessor.verdict(query)) for query in queries]
    passes = np.mean([bool(verdict) for _, verdict in tries])
    goes_on = np.mean([verdict.outcome != "attack" and bool(side_fault([(one, verdict)])) for one, verdict in tries])
    return [float(passes), float(sum(passes * goes_on**n for n in range(TRIES))), float(1 - (1 - passes) ** TRIES)]


def main() -> None:
    print(f"Percent that pass: with one try, in a session of {TRIES} tries, and with {TRIES} free tries")
    means = defaultdict(list)
    for camera, model in cameras_and_models(__doc__):
        photos = {label: embedded(model, paths) for label, paths in photos_by_class(camera).items()}
        rows = defaultdict(list)
        for assessor, label, numbers in episodes(model, photos):
            rows[label].append(passing(assessor, [photos[label][n] for n in numbers]))
        for label, each in rows.items():
            means[BONA_FIDE if label == BONA_FIDE else "attack"].append(mean := 100 * np.mean(each, axis=0))
            print(f"{camera.name}, {len(photos[label])} {label}: {mean.round(1)}", flush=True)
    for kind, each in means.items():
        print(f"Mean, {kind}: {np.mean(each, axis=0).round(1)}")


if __name__ == "__main__":
    main()
