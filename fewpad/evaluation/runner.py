"""Run methods on the same episodes, and keep a score file for each method, country and number of shots."""

import json
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fewpad.data.episodes import Episode, EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, listing_digest, thinned
from fewpad.errors import ConfigError
from fewpad.evaluation import protocols
from fewpad.evaluation.confounds import confounds
from fewpad.evaluation.episode_map import Point, points_of
from fewpad.evaluation.methods import Method, Source, method_of, name_of
from fewpad.evaluation.protocols import Fold
from fewpad.evaluation.results import Cell, Results, file_name
from fewpad.evaluation.scorers import Scorer
from fewpad.evaluation.scores import Trial, read_scores, write_scores
from fewpad.files import write_whole
from fewpad.progress import tracked

RECORD_FILE = "benchmark.json"


def benchmark(
    photos: Sequence[LabelledPhoto] | Fold,
    methods: Mapping[str, Source] | Sequence[str | os.PathLike[str]],
    *,
    train_on: Sequence[str] = (),
    test_on: Sequence[str] = (),
    shots: int = 4,
    sweep: Sequence[int] = (),
    draws: int = 20,
    most_per_class: int | None = None,
    seed: int = 0,
    overrides: Mapping[str, object] | None = None,
    tune: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Results:
    """Measure methods on each country, after those that learn were trained on the others.

    Args:
        photos: Labelled photos, or a `Fold` of your own.
        methods: By name. A preset, model folder or `FewShotModel` is used as it is. A config, or a function from
            training photos to a `FewShotModel`, is trained on each fold.
        train_on: Train once, on these countries.
        test_on: Measure only these.
        sweep: Further numbers of shots.
        draws: Support sets for each country.
        most_per_class: Test photos of each country.
        overrides: Changes to every config, such as `{"training.rounds": 3}`.
        tune: Run each config's search.
        out: A folder for scores, models and the report. Only objects and functions are measured again there.
    """
    named = list(methods.items()) if isinstance(methods, Mapping) else [(name_of(m), m) for m in _listed(methods)]
    if not named or len({name.casefold() for name, _ in named}) < len(named):
        raise ConfigError("A benchmark needs methods, and no two of the same name. Rename a file or folder.")
    if min(shots, draws, *sweep) < 1:
        raise ConfigError("A benchmark needs 1 or more shots and draws.")
    prepared = {name: method_of(source, overrides, tune) for name, source in named}
    folds = [photos] if isinstance(photos, Fold) else protocols.folds_of(photos, _listed(train_on), _listed(test_on))
    tests = [by_country(thinned(fold.test, most_per_class, seed)) for fold in folds]
    counts = [shots, *sorted(set(sweep) - {shots})]
    episodes = {
        country: {n: list(EpisodeSampler(group, shots=n, queries=None, length=draws, seed=seed)) for n in counts}
        for test in tests
        for country, group in test.items()
    }
    everything = list(dict.fromkeys(photo for fold in folds for photo in (*fold.test, *fold.training)))
    listings = [(fold.name, listing_digest(fold.training), listing_digest(fold.test)) for fold in folds]
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as place:
        record = [draws, most_per_class, seed, listings, sum(photo.cropped for photo in everything)]
        _claim(folder := Path(place).expanduser(), record, prepared)
        results = Results(shots, _protocol(folds, shots, draws, most_per_class), [], list(confounds(everything)))
        for caution in results.cautions:
            warnings.warn(caution, stacklevel=2)
        for name, method in prepared.items():
            for fold, test in zip(folds, tests, strict=True):
                results.cells.extend(_cells(name, method, fold, test, episodes, folder))
    if out is not None:
        results.write(folder)
    return results


def model_folder(out: Path, method: str, fold: Fold) -> Path:
    return out / "models" / file_name(method) / file_name(fold.name)


def _listed(names: Sequence[Any]) -> Sequence[Any]:
    return [names] if isinstance(names, str | os.PathLike) else names


def _claim(out: Path, record: object, methods: Mapping[str, Method]) -> None:
    if out.exists() and not (out / RECORD_FILE).exists() and any(out.iterdir()):
        raise ConfigError(f"{out} exists and holds no benchmark. Choose another folder.")
    _require_same(out / RECORD_FILE, record)
    for name, method in methods.items():
        for kind in ("scores", "models"):
            _require_same(out / kind / file_name(name) / "method.json", method.identity)
        for stale in (out / "scores" / file_name(name)).glob("*/") if method.identity is None else ():
            shutil.rmtree(stale)


def _cells(
    name: str,
    method: Method,
    fold: Fold,
    test: dict[str, list[LabelledPhoto]],
    episodes: dict[str, dict[int, list[Episode]]],
    out: Path,
) -> Iterator[Cell]:
    @cache
    def scorer() -> Scorer:
        tqdm.write(f"{name}, {fold.name}", file=sys.stderr)
        return method.prepare(fold.training, model_folder(out, name, fold))

    for country, photos in test.items():
        folder = out / "scores" / file_name(name) / file_name(country)
        embeddings: list[Any] = []
        seen_mark = folder / "not-unseen.txt"
        for shots, draws in episodes[country].items():
            path, map_path = folder / f"{shots}-shot.csv", folder / f"{shots}-shot.map.json"
            if not (path.exists() and map_path.exists()):
                if scorer().fitted_photos.has_seen([photo for photo in fold.test if photo.country == country]):
                    write_whole(seen_mark, b"The model was fitted on this country, so these scores are no evidence.\n")
                if not embeddings:
                    embeddings += scorer().embed(tracked(photos, country))
                vectors = [None if embedding is None else scorer().vector(embedding) for embedding in embeddings]
                points = points_of(_taken(draws[0].support, vectors), _taken(draws[0].queries, vectors))
                write_whole(map_path, json.dumps(points).encode())
                write_scores(path, _trials(scorer(), photos, embeddings, draws))
            points = [Point(*values) for values in json.loads(map_path.read_bytes())]
            yield (cell := Cell(name, country, shots, not seen_mark.exists(), read_scores(path), points))
        if not cell.has_figures:
            warnings.warn(f"{name} scored too few photos of {country}. Are they crops (--cropped)?", stacklevel=2)
        if seen_mark.exists():
            warnings.warn(f"{name} was fitted on {country}, which does not count as unseen.", stacklevel=2)


def _taken(places: Mapping[str, list[int]], items: Sequence[Any]) -> dict[str, list[Any]]:
    """Without the photos that have no embedding, or the classes that are left with none."""
    taken = {label: [items[place] for place in group if items[place] is not None] for label, group in places.items()}
    return {label: group for label, group in taken.items() if group}


def _trials(
    scorer: Scorer, photos: list[LabelledPhoto], embeddings: list[Any], draws: list[Episode]
) -> Iterator[Trial]:
    for draw, episode in enumerate(draws):
        queries = [place for group in episode.queries.values() for place in group]
        asked = [place for place in queries if embeddings[place] is not None]
        given = scorer.answers(_taken(episode.support, embeddings), [embeddings[p] for p in asked]) if asked else []
        answers = dict(zip(asked, given, strict=True))
        for place in queries:
            photo, (score, threshold, outcome) = photos[place], answers.get(place, scorer.no_answer)
            yield Trial(
                photo.subject, str(photo.path), photo.label, score, threshold, photo.country, str(draw), outcome
            )


def _protocol(folds: Sequence[Fold], shots: int, draws: int, max_per_class: int | None) -> str:
    trained_on = ", ".join(by_country(folds[0].training))
    training = "every country but the measured one" if len(folds) > 1 else trained_on or "nothing"
    limit = f", at most {max_per_class} a class" if max_per_class else ""
    return (
        f"Methods that learn were trained on {training}. Each country is registered {draws} times from "
        f"{shots} photos a class, and measured on the photos of its other subjects{limit}."
    )


def _require_same(path: Path, record: object) -> None:
    content = json.dumps(record).encode()
    if path.exists() and path.read_bytes() != content:
        raise ConfigError(f"{path.parent} holds work from other data or settings. Choose another folder, or delete it.")
    write_whole(path, content)
