"""The few-shot paper's experiments on DLC-2021 (arXiv 2608.16591), at its full settings.

python -m experiments.few_shot_paper one-type|leave-one-out|type-classifier DLC --out FOLDER
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.paper_figures import print_beside, run
from experiments.paper_in_brief import TYPES
from fewpad.classes import BONA_FIDE
from fewpad.data.collection import read_collection, require_countries
from fewpad.data.photos import LabelledPhoto, by_country, thinned
from fewpad.detector.parts import unit
from fewpad.evaluation import benchmark
from fewpad.learning import FewShotModel
from fewpad.learning.config_files import load_config, parsed_overrides
from fewpad.metrics import FIGURES

SINGLE_TRAINING_TYPE = "esp_id"
PAPER = {
    "one-type": {"softmax": {"eer": 27.80}, "clip-zero-shot": {"eer": 39.12}, "prototypical": {"eer": 10.53}},
    "leave-one-out": {
        "softmax": {"eer": 10.27},
        "clip-zero-shot": {"eer": 39.65},
        "prototypical": {"eer": 9.12, "bpcer100": 61.60},
    },
}
# DLC-2021's bona fide cards are themselves mock-ups, so the paper lets the PVC prompt stand for them.
MOCK_UP_PROMPT = "a photo of an ID card printed on a PVC card"
HALF_OF_THE_NETWORK = {"backbone.stage": 2, "backbone.training": "frozen", "training.rounds": 0}
PAPER_TYPE_ACCURACY = 0.985


def detection(name: str, photos: Sequence[LabelledPhoto], args: argparse.Namespace) -> None:
    require_countries(TYPES, photos)
    chosen = [photo for photo in photos if photo.country in TYPES]
    methods = {}
    for method in args.methods or PAPER[name]:
        prompts = load_config(method).head.prompts
        changes = {"head.prompts": prompts | {BONA_FIDE: MOCK_UP_PROMPT}} if prompts else parsed_overrides(args.set)
        methods[Path(method).stem] = load_config(method, changes)
    train_on = [SINGLE_TRAINING_TYPE] if name == "one-type" else []
    results = benchmark(chosen, methods, train_on=train_on, most_per_class=args.most_per_class, out=args.out)
    rows = {method: (results.unseen_mean(method), PAPER[name].get(method, {})) for method in results.methods}
    print_beside(f"DLC-2021, {name}", rows, FIGURES)


def type_classifier(photos: Sequence[LabelledPhoto], args: argparse.Namespace) -> None:
    """Cosine nearest neighbour on the first half of the network. A type's first document stands in for a specimen."""
    model = FewShotModel.from_config(load_config("prototypical", HALF_OF_THE_NETWORK | parsed_overrides(args.set)))
    types = by_country(photos)
    specimens = [min(group, key=lambda photo: (photo.label != BONA_FIDE, photo.subject)) for group in types.values()]
    taken = {(photo.country, photo.subject) for photo in specimens}
    queries = thinned([photo for photo in photos if (photo.country, photo.subject) not in taken], args.most_per_class)
    references, asked = (unit(np.concatenate(model.embed(side))) for side in (specimens, queries))
    answers = (asked @ references.T).argmax(axis=1)
    right = np.mean(
        [specimens[answer].country == photo.country for answer, photo in zip(answers, queries, strict=True)]
    )
    print(f"Ours: {right:.1%} of {len(queries)} frames of {len(types)} types.")
    print(f"Paper: {PAPER_TYPE_ACCURACY:.1%}, over more than 150 private documents.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[*PAPER, "type-classifier"])
    parser.add_argument("data", type=Path, help="DLC-2021's folder")
    parser.add_argument("--out", type=Path, default=Path(".work/few-shot-paper"))
    parser.add_argument("--methods", nargs="+", help="configs, in place of the paper's three")
    parser.add_argument("--set", action="append", default=[], help="for a smaller run, as in training.rounds=3")
    parser.add_argument("--most-per-class", type=int, help="test frames of each type")
    args = parser.parse_args(arguments)
    args.out /= args.experiment
    if args.experiment in PAPER:
        detection(args.experiment, read_collection(args.data), args)
    else:
        type_classifier(read_collection(args.data), args)


if __name__ == "__main__":
    run(main)
