"""Error rates on domains that the model was not fitted on: `python -m benchmarks.unseen_domains DATA`.

DATA holds `recapture/` and `dlc2021-edges/`. Each domain in turn is left out of the fit, registered from four photos
a class, and measured on its other subjects. Every method gets the same episodes.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from fewpad.learning.presets.estimators import fit_model
from numpy.typing import NDArray

from benchmarks.paper_embedding import paper_embeddings
from fewpad.classes import BONA_FIDE
from fewpad.data.collection import read_collection
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, thinned
from fewpad.detector.backbones import SIGLIP
from fewpad.detector.features import Features
from fewpad.detector.head import Head
from fewpad.detector.model import SHIPPED_FINDER, Model
from fewpad.evaluation.metrics import bpcer, eer, worst_apcer
from fewpad.learning.presets.fit import samples_of
from fewpad.learning.presets.recipes import RECIPES, SIGLIP_VIEW

SETS = ("recapture", "dlc2021-edges")
SHOTS, EPISODES, MAX_PER_CLASS = 4, 20, 150

Shots = dict[str, list[int]]  # places in a domain's list of photos
Scorer = Callable[[Shots, list[int]], tuple[list[float], float]]  # gives the queries' scores, and the threshold


def error_rates(photos: Sequence[LabelledPhoto], scorer: Scorer) -> NDArray[np.float64]:
    rates = []
    for episode in EpisodeSampler(photos, shots=SHOTS, queries=None, length=EPISODES):
        queries = [place for own in episode.queries.values() for place in own]
        values, threshold = scorer(episode.support, queries)
        scores = dict(zip(queries, values, strict=True))
        by_class = {label: [scores[place] for place in own] for label, own in episode.queries.items()}
        real = by_class.pop(BONA_FIDE)
        rates.append([eer(real, by_class), worst_apcer(by_class, threshold), bpcer(real, threshold)])
    return np.asarray(100 * np.mean(rates, axis=0))


def our_scorer(model: Model, features: Sequence[Features], *, bona_fide_only: bool) -> Scorer:
    def score(shots: Shots, queries: list[int]) -> tuple[list[float], float]:
        labels = [BONA_FIDE] if bona_fide_only else list(shots)
        head = Head(model, {label: [features[index] for index in shots[label]] for label in labels})
        return [head.evidence(features[index]) for index in queries], -head.allowance

    return score


def paper_scorer(embeddings: NDArray[np.float32]) -> Scorer:
    """The log-odds of bona fide under a softmax of distances to the class means. It accepts from even odds."""

    def score(shots: Shots, queries: list[int]) -> tuple[list[float], float]:
        logits = {
            label: -np.linalg.norm(embeddings[queries] - embeddings[taken].mean(axis=0), axis=1)
            for label, taken in shots.items()
        }
        return (logits.pop(BONA_FIDE) - np.logaddexp.reduce(list(logits.values()))).tolist(), 0.0

    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--save", type=Path, help="keep each model in SAVE/<recipe>-without-<domain>")
    parser.add_argument("--float32", action="store_true", help="also measure `default` without int8")
    args = parser.parse_args()
    if args.float32:
        view = SIGLIP_VIEW.model_copy(update={"backbone": SIGLIP.model_copy(update={"is_int8": False})})
        RECIPES["float32"] = RECIPES["default"].model_copy(update={"context": view})
    collections = {name: read_collection(args.data / name) for name in SETS}
    everything = [photo for photos in collections.values() for photo in photos]
    samples = {name: dict(zip(everything, samples_of(everything, name, None), strict=True)) for name in RECIPES}
    for set_name, collection in collections.items():
        table: dict[str, list[NDArray[np.float64]]] = {}
        domains = by_country(thinned(collection, MAX_PER_CLASS))
        for domain, photos in domains.items():
            scorers = {"paper's embedding, untrained": paper_scorer(paper_embeddings([p.path for p in photos]))}
            for name in RECIPES:
                model = fit_model(name, [sample for sample in samples[name].values() if sample.domain != domain])
                if args.save:
                    replace(model, finder=SHIPPED_FINDER.read_bytes()).save(args.save / f"{name}-without-{domain}")
                assert model.cues
                features = [model.cues.read_tiles(samples[name][photo].features) for photo in photos]
                scorers[name] = our_scorer(model, features, bona_fide_only=False)
                scorers[f"{name}, bona fide only"] = our_scorer(model, features, bona_fide_only=True)
            for method, scorer in scorers.items():
                table.setdefault(method, []).append(error_rates(photos, scorer))
        print(f"\n| {set_name} | EER | APCER | BPCER | EER of {', '.join(domains)} |\n|---|---|---|---|---|")
        for method, rates in table.items():
            means = " | ".join(f"{rate:.1f}" for rate in np.mean(rates, axis=0))
            print(f"| {method} | {means} | {', '.join(f'{rate[0]:.1f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
