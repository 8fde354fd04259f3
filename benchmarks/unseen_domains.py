"""Error rates on domains that the model never saw: `python -m benchmarks.unseen_domains DATA --save MODELS`.

DATA holds `recapture/`, `dlc2021-edges/` and `midv500/`. Each camera in turn is left out of the whole recipe: the tile
network, the priors, the head's episodes and the margins. One ID type of each data set is left out with it. Each is then
registered from a few photos a class, and measured on its other subjects. Every method gets the same episodes.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper_embedding import paper_embeddings
from experiments.presets import preset_photos, preset_samples
from fewpad.classes import BONA_FIDE
from fewpad.data import EpisodeSampler, LabelledPhoto
from fewpad.data.photos import by_country, has_both_sides, thinned
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.features import Features
from fewpad.detector.model import Model
from fewpad.errors import DataError
from fewpad.evaluation.metrics import bpcer, eer, worst_apcer
from fewpad.learning.presets.recipes import RECIPES
from fewpad.learning.presets.samples import Sample
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.learning.presets.training import Folds, fit_model

EPISODES, MAX_PER_CLASS = 20, 150
# Of bona fide photos, and of each species.
SHOTS = ((0, 0), (1, 1), (4, 4), (16, 16), (32, 32), (4, 0), (4, 1), (16, 2), (1, 4), (2, 16))
MIN_HELD_OUT = 4  # fewer shots are cut from an episode of so many, and so meet the same queries

Shots = dict[str, list[int]]  # places in a domain's list of photos
Scorer = Callable[[Shots, list[int]], tuple[list[float], float]]  # gives the queries' scores, and the threshold


def left_out_models(samples: Sequence[Sample], domains: Sequence[str], folder: Path) -> dict[str, Model]:
    """Kept as `<recipe>-without-<domain>`, for each of the domains."""
    if not all((folder / f"{name}-without-{domains[-1]}" / "model.json").exists() for name in RECIPES):
        folds = Folds.of(others := [sample for sample in samples if sample.domain not in domains])
        for name in RECIPES:
            model = with_shipped_parts(fit_model(name, others, folds))
            for domain in domains:
                model.save(folder / f"{name}-without-{domain}")
    return {name: Model.load(folder / f"{name}-without-{domains[0]}") for name in RECIPES}


def error_rates(photos: Sequence[LabelledPhoto], shots: int, scorer: Scorer) -> NDArray[np.float64]:
    rates = []
    for episode in EpisodeSampler(photos, shots=shots, queries=None, length=EPISODES):
        queries = [place for own in episode.queries.values() for place in own]
        values, threshold = scorer(episode.support, queries)
        scores = dict(zip(queries, values, strict=True))
        by_class = {label: [scores[place] for place in own] for label, own in episode.queries.items()}
        real = by_class.pop(BONA_FIDE)
        rates.append([eer(real, by_class), worst_apcer(by_class, threshold), bpcer(real, threshold)])
    return np.asarray(100 * np.mean(rates, axis=0))


def our_scores(
    model: Model, features: Sequence[Features], real: int, fake: int, shots: Shots, queries: list[int]
) -> tuple[list[float], float]:
    """With only so many of the shots."""
    kept = {label: places[: real if label == BONA_FIDE else fake] for label, places in shots.items()}
    head = Enrolment(model, {label: [features[place] for place in places] for label, places in kept.items() if places})
    kind = "crop" if model.reads_whole(features[0]) else "patch"
    return [head.evidence(features[place]) for place in queries], -head.margins[kind]  # type: ignore[index]


def paper_scores(embeddings: NDArray[np.float32], shots: Shots, queries: list[int]) -> tuple[list[float], float]:
    """The log-odds of bona fide under a softmax of distances to the class means. It accepts from even odds."""
    logits = {
        label: -np.linalg.norm(embeddings[queries] - embeddings[taken].mean(axis=0), axis=1)
        for label, taken in shots.items()
    }
    return (logits.pop(BONA_FIDE) - np.logaddexp.reduce(list(logits.values()))).tolist(), 0.0


def methods(models: dict[str, Model], samples: Sequence[Sample], with_paper: bool) -> Iterator[tuple[str, int, Scorer]]:
    """Each one's name, its shots a class, and its scorer."""
    for name, model in models.items():
        scores = partial(our_scores, model, [model.tile_network.condensed(sample.features) for sample in samples])
        for real, fake in SHOTS:
            yield f"{name}, {real} + {fake} shots", max(real, fake, MIN_HELD_OUT), partial(scores, real, fake)
    if with_paper:
        yield (
            "paper's embedding, untrained",
            4,
            partial(paper_scores, paper_embeddings([s.photo.path for s in samples])),
        )


def print_table(name: str, domains: Sequence[str], rates: dict[str, dict[str, NDArray[np.float64]]]) -> None:
    print(f"\n| {name} | EER | APCER | BPCER | EER of {', '.join(domains)} |\n|---|---|---|---|---|")
    for method, own in rates.items():
        if measured := [own[domain] for domain in domains if domain in own]:
            means = " | ".join(f"{rate:.1f}" for rate in np.mean(measured, axis=0))
            print(f"| {method} | {means} | {', '.join(f'{own[d][0]:.1f}' if d in own else '-' for d in domains)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--save", type=Path, required=True, help="keeps each model. Those that are there are used")
    parser.add_argument("--paper", action="store_true", help="also measure the few-shot paper's embedding")
    args = parser.parse_args()
    samples, photos = preset_samples(args.data), by_country(thinned(preset_photos(args.data), MAX_PER_CLASS))
    as_taken, sets = {sample.photo: sample for sample in samples if sample.is_as_taken}, defaultdict(list)
    for domain, own in photos.items():
        sets[own[0].path.relative_to(args.data).parts[0]].append(domain)
    rates: dict[str, dict[str, NDArray[np.float64]]] = defaultdict(dict)
    for left_out in zip_longest(*sets.values()):
        models = left_out_models(samples, domains := list(filter(None, left_out)), args.save)
        for domain in (domain for domain in domains if has_both_sides(photos[domain])):
            for method, shots, scorer in methods(models, [as_taken[photo] for photo in photos[domain]], args.paper):
                with suppress(DataError):  # it has too few photos for so many shots
                    rates[method][domain] = error_rates(photos[domain], shots, scorer)
    for name, domains in sets.items():
        if any(domain in measured for measured in rates.values() for domain in domains):
            print_table(name, domains, rates)


if __name__ == "__main__":
    main()
