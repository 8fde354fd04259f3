"""Verdicts on edited screens and on spoiled frames: `python -m benchmarks.trials DATA MODELS [--guards]`.

DATA holds `recapture/` and `midv500/`. MODELS holds one recipe's folds from `fewpad benchmark --folds`, and each camera
or type is judged by the fold that never saw it. `--guards` also switches off each part of the policy in turn.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.changes import EDITS, MISHAPS, saved, twice
from experiments.annotated_frames import midv500_frames
from fewpad.arrays import Pixels
from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.data.camera_chain import recaptured
from fewpad.decision import Policy, decide
from fewpad.decision.claims import match_design
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import LAYOUT, Support
from fewpad.detector.model import Model
from fewpad.detector.second_look import looked_again
from fewpad.imaging.decode import decode
from fewpad.imaging.views import Card, saturating
from fewpad.loading import load_model
from fewpad.progress import tracked

SHOTS, QUERIES = 4, 12


@dataclass(frozen=True)
class Trial:
    group: str  # starts with "honest" or "attack"
    frames: Sequence[Embedding]
    second_looks: Sequence[Embedding] = ()  # of a frame whose design is verified


@dataclass(frozen=True)
class Country:
    model: Model
    support: Support
    trials: list[Trial]


def camera_countries(camera: Path, other: Path, model: Model) -> Iterator[Country]:
    """Not ID cards. `other` is a camera that the model has not seen either."""

    def embedded(folder: Path, label: str, first: int, count: int) -> list[Embedding]:
        return [embed(model, path, cropped=True) for path in sorted((folder / label).iterdir())[first:][:count]]

    queries = {
        "honest": embedded(camera, BONA_FIDE, SHOTS, QUERIES),
        "attack": embedded(camera, "screen", SHOTS, QUERIES),
    }
    edited = [
        Trial(f"attack: screen, {name}", [embed(model, edit(pixels), cropped=True)])
        for pixels in map(decode, sorted((camera / "screen").iterdir())[SHOTS:][:QUERIES])
        for name, edit in EDITS.items()
    ]
    edited += [
        Trial("attack: one screen among four real frames", [s, *queries["honest"][:4]]) for s in queries["attack"]
    ]
    for source, name, more in ((camera, "as taken", edited), (other, "shots from another phone", [])):
        support = {label: [e.features for e in embedded(source, label, 0, SHOTS)] for label in (BONA_FIDE, "screen")}
        yield Country(
            model, support, [Trial(f"{side}: photo, {name}", [q]) for side in queries for q in queries[side]] + more
        )


def card_countries(design: Path, model: Model) -> Iterator[Country]:
    """Video frames of a laminated specimen. The attacks are simulated."""
    frames = [frame for frame in midv500_frames(design.parent) if frame.path.parent == design]
    support = {BONA_FIDE: [embed(model, frame.path).features for frame in frames[:SHOTS]]}
    similarity = Assessor(model, support).design.similarity

    def trial(group: str, pixels: Pixels, cropped: bool = False) -> Trial:
        first = embed(model, pixels, cropped=cropped)
        return Trial(group, [first], [looked_again(model, pixels, first, similarity, has_corners=False)])

    trials = []
    for pixels, quad in ((decode(frame.path), frame.quad) for frame in frames[SHOTS:]):
        trials += [trial("honest: frame, as taken", pixels)]
        trials += [trial(f"honest: frame, {name}", mishap(pixels, quad)) for name, mishap in MISHAPS.items()]
        trials += [trial("attack: frame, grey", saved(cv2.transform(pixels, saturating(0))))]
        trials += [trial("attack: frame, two cards", twice(pixels, quad))]
        shown = recaptured(Card.at(pixels, quad), "screen", np.random.default_rng(len(trials)))
        trials += [trial("attack: frame, simulated screen", shown.pixels)]
    if (path := design / "specimen.jpg").exists():
        trials.append(trial("attack: the specimen's picture", decode(path)))
        alone = [Trial("honest: frame, from a specimen alone", [embed(model, frame.path)]) for frame in frames]
        alone.append(trial("attack: the specimen's picture", decode(path), cropped=True))
        yield Country(model, {SPECIMEN: [embed(model, path, is_specimen=True).features]}, alone)
    yield Country(model, support, trials)


def countries_in(data: Path, models: Path) -> Iterator[Country]:
    for model in map(load_model, tracked(sorted(models.glob("*/")), "Folds", "fold")):
        cameras = [path for path in sorted((data / "recapture").iterdir()) if path.name not in model.settings.fitted_on]
        for camera, other in zip(cameras, cameras[1:] + cameras[:1], strict=True):
            yield from camera_countries(camera, other, model)
        for design in sorted((data / "midv500").glob("*/")):
            if f"midv500_{design.name}" not in model.settings.fitted_on:
                yield from card_countries(design, model)


def outcomes(countries: Sequence[Country], policies: dict[str, Policy]) -> dict[str, dict[str, Counter[str]]]:
    """By policy and group."""
    counts: dict[str, dict[str, Counter[str]]] = {name: defaultdict(Counter) for name in policies}
    for country in countries:
        assessor, min_similarity = (
            Assessor(country.model, country.support),
            country.model.settings.layout.min_similarity,
        )
        for trial in country.trials:
            assessed = {frame: assessor.assess(frame) for frame in (*trial.frames, *trial.second_looks)}
            for name, policy in policies.items():
                frames = trial.second_looks if trial.second_looks and policy.sure_similarity else trial.frames
                found = [replace(assessed[f], leeway=min(assessed[f].leeway, policy.frame_leeway)) for f in frames]
                if trial.second_looks and frames[0].quad:
                    claimed = {"": assessor.design.similarity(frames[0].features[LAYOUT])}
                    found = [replace(found[0], doubts=match_design({}, claimed, min_similarity, policy, True).doubts)]
                counts[name][trial.group][decide(found, policy).outcome] += 1
    return counts


def without_each_guard(policy: Policy) -> dict[str, Policy]:
    def changed(path: str, value: Any) -> Policy:
        table = section = policy.model_dump()
        *sections, key = path.split(".")
        for name in sections:
            section = section[name]
        section[key] = value
        return Policy.model_validate(table)

    off: dict[str, Any] = {f"gates.{name}.enabled": False for name, _ in policy.gates}
    off |= {f"quality_margin.{name}": 0 for name in ("per_octave", "per_flatness")}
    off |= {"gates.blurred.max_detail_loss": 99}
    off |= {"vetoes.grey_copy.min": None, "max_frame_gain": 99, "frame_leeway": 0, "sure_similarity": 0}
    return {path: changed(path, value) for path, value in off.items()}


def report(countries: Sequence[Country], with_guards: bool) -> None:
    policy = Policy()
    counts = outcomes(countries, {"": policy} | (without_each_guard(policy) if with_guards else {}))
    usual = counts.pop("")
    print("| Photos | Count | Pass | Retry or unknown | Attack |")
    for group, found in sorted(usual.items()):
        sent_back = found["retry"] + found["unknown_type"]
        print(f"| {group} | {found.total()} | {found[BONA_FIDE]} | {sent_back} | {found['attack']} |")
    for guard, groups in counts.items():
        moves = (
            f"{group}: {found[outcome] - usual[group][outcome]:+d} {outcome}"
            for group, found in groups.items()
            for outcome in (BONA_FIDE, *(("attack", "unknown_type") if group.startswith("honest") else ()))
            if found[outcome] != usual[group][outcome]
        )
        print(f"\nWithout {guard}:", *moves, sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--guards", action="store_true")
    args = parser.parse_args()
    report(list(countries_in(args.data, args.models)), args.guards)


if __name__ == "__main__":
    main()
