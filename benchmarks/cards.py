"""Finding and typing cards in real frames: `python -m benchmarks.cards DATA --finder FILE --types TYPE...`.

DATA holds `dlc2021/clips/` and `midv500/`. Finding counts only on types that the finder was not trained on, so give
the `held-out.onnx` of `experiments.finder.train` and its held-out types. The type classifier has seen no real card.
"""

import argparse
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import fewpad
from experiments.annotated_frames import AnnotatedFrame, dlc2021_frames, midv500_frames
from fewpad.detector.model import FINDER_FILE, SHIPPED_FINDER
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import iou, ordered
from fewpad.loading import load_model
from fewpad.progress import tracked

SHOTS = 4
SAME_DESIGN = {"22": "est_id"}  # in both data sets


def report(name: str, successes: list[bool]) -> None:
    print(f"| {name} | {sum(successes)} of {len(successes)} |", flush=True)


def turned(registry: fewpad.Registry, frame: AnnotatedFrame, turns: int) -> tuple[fewpad.Embedding, bool]:
    """The frame's embedding after quarter turns, and whether its card was found at IoU 0.9."""
    pixels, quad = decode(frame.path), frame.quad
    for _ in range(turns):
        pixels, quad = np.rot90(pixels), np.stack([quad[:, 1], pixels.shape[1] - quad[:, 0]], axis=1)
    (embedding,) = registry.embed([pixels])
    return embedding, embedding.quad is not None and iou(ordered(embedding.quad), ordered(quad)) >= 0.9


def measure(registry: fewpad.Registry, data: Path, held_out: list[str]) -> None:
    dlc, midv = dlc2021_frames(data / "dlc2021/clips"), midv500_frames(data / "midv500")
    seen = {frame.path: turned(registry, frame, index % 4) for index, frame in enumerate(tracked(dlc + midv, "Frames"))}

    def embeddings(frames: list[AnnotatedFrame], country: str) -> list[fewpad.Embedding]:
        return [seen[frame.path][0] for frame in frames if frame.country == country]

    for name, frames in (("DLC-2021", dlc), ("MIDV-500", midv)):
        counted = [frame for frame in frames if not held_out or frame.country in held_out]
        report(f"{name} cards found at IoU 0.9", [seen[frame.path][1] for frame in counted])

    types = sorted({frame.country for frame in dlc})
    support = list({(frame.country, frame.subject): frame for frame in dlc if int(frame.subject) < SHOTS}.values())
    queries = [(seen[frame.path][0], frame.country) for frame in dlc if int(frame.subject) >= SHOTS]
    specimens = {path.parent.name: path for path in sorted(data.glob("midv500/*/specimen.jpg"))}
    for country in types:
        registry.register_country(embeddings(support, country), country)
    report("Type right, from four shots", [registry.identify(query).country == country for query, country in queries])
    claims = [registry.check(query, country=claim) for query, truth in queries for claim in types if claim != truth]
    report("False claims refused", ["other_design" in verdict.reasons for verdict in claims])
    refused = []
    for country in types:
        registry.remove(country)
        refused += [not registry.identify(query) for query, truth in queries if truth == country]
        registry.register_country(embeddings(support, country), country)
    report("Unregistered designs refused", refused)
    for country, specimen in specimens.items():
        registry.register_country({"specimen": specimen}, SAME_DESIGN.get(country, country), replace=True)
    shown = [(query, SAME_DESIGN.get(country, country)) for country in specimens for query in embeddings(midv, country)]
    report("Type right, from a specimen", [registry.identify(query).country == country for query, country in shown])
    others = [(query, country) for country in SAME_DESIGN.values() for query in embeddings(dlc, country)]
    named = [registry.identify(query).country == country for query, country in others]
    report("Type right, from another holder's specimen", named)

    caught: list[bool] = []
    for country, name in SAME_DESIGN.items():
        registry.register_country(embeddings(midv, country)[:SHOTS], name, replace=True)
        caught += [bool(verdict.attack) for verdict in registry.check_many(embeddings(dlc, name), country=name)]
    report("Grey prints below the threshold, from four bona fide shots", caught)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--finder", type=Path, default=SHIPPED_FINDER)
    parser.add_argument("--types", nargs="+", default=[], help="on which finding is counted; default: all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    with tempfile.TemporaryDirectory() as folder:
        model = load_model(args.model)
        replace(model, graphs={**model.graphs, FINDER_FILE: args.finder.read_bytes()}).save(Path(folder, "model"))
        with fewpad.Registry(Path(folder, "registry"), Path(folder, "model")) as registry:
            measure(registry, args.data, args.types)


if __name__ == "__main__":
    main()
