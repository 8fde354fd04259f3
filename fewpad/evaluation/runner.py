"""`benchmark`: run several methods on the same folds and episodes."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fewpad.data.photos import LabelledPhoto, by_country, listing_digest, thinned
from fewpad.errors import ConfigError
from fewpad.evaluation.cells import Cell
from fewpad.evaluation.conditions import QUERIES_A_DOMAIN, Condition, Pool, pools_of
from fewpad.evaluation.confounds import confounds
from fewpad.evaluation.measuring import Measurement, with_seed
from fewpad.evaluation.methods import Method, Source, method_of, name_of
from fewpad.evaluation.protocols import Fold, folds_of, matrix_folds, with_extra_training
from fewpad.evaluation.results import Results, file_name
from fewpad.files import write_whole

RECORD_FILE = "benchmark.json"


def benchmark(
    photos: Sequence[LabelledPhoto] | Fold,
    methods: Mapping[str, Source] | Sequence[str | os.PathLike[str]],
    *,
    train_on: Sequence[str] = (),
    test_on: Sequence[str] = (),
    folds: int | None = None,
    also_train_on: Sequence[LabelledPhoto] = (),
    matrix: bool = False,
    cross_domain: bool = False,
    shots: int = 4,
    unequal: Sequence[tuple[int, int]] = (),
    sweep: Sequence[int] = (),
    draws: int = 20,
    seeds: int = 1,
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
        folds: Split the test countries into so many groups, with one training for each. Default: one a country.
        also_train_on: Photos that join every training and are never tested.
        matrix: Train on each country alone, and measure on each of the others.
        cross_domain: Also take the shots from two of a fold's countries, and the queries from the rest.
        unequal: Further support sets, as pairs of bona fide and attack shots. `(4, 0)` is bona fide shots alone.
        sweep: Further numbers of shots.
        draws: Support sets for each country.
        seeds: Trainings of each fold. A function then needs a parameter `seed`.
        most_per_class: Test photos of each country.
        seed: Chooses the episodes.
        overrides: Changes to every config, such as `{"training.rounds": 3}`.
        tune: Run each config's search.
        out: A folder for scores, models and the report. Only objects and functions are measured again there.
    """
    named = list(methods.items()) if isinstance(methods, Mapping) else [(name_of(m), m) for m in _listed(methods)]
    if not named or len({name.casefold() for name, _ in named}) < len(named):
        raise ConfigError("A benchmark needs methods, and no two of the same name. Rename a file or folder.")
    sizes = list(dict.fromkeys([(shots, shots), *map(tuple, unequal), *((n, n) for n in sorted(sweep))]))
    if min(draws, seeds, 1 if folds is None else folds, *(min(real, fake + 1) for real, fake in sizes)) < 1:
        raise ConfigError("A benchmark needs 1 or more bona fide shots, draws, seeds and folds.")
    if matrix and cross_domain:
        raise ConfigError("A matrix takes shots and queries from one country. Run the cross-domain protocol apart.")
    prepared = {name: method_of(source, overrides, tune, seeds) for name, source in named}
    splits = _folds(photos, _listed(train_on), _listed(test_on), folds, matrix)
    splits = [with_extra_training(fold, also_train_on) for fold in splits]
    conditions = [Condition(real, fake, cross) for cross in sorted({False, cross_domain}) for real, fake in sizes]
    plan = [(f, pools_of(f.name, thinned(f.test, most_per_class, seed), conditions, draws, seed)) for f in splits]
    everything = list(dict.fromkeys(photo for fold in splits for photo in (*fold.test, *fold.training)))
    listings = [(fold.name, listing_digest(fold.training), listing_digest(fold.test)) for fold in splits]
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as place:
        record = [draws, most_per_class, seed, listings, sum(photo.cropped for photo in everything)]
        _claim(folder := Path(place).expanduser(), record, prepared)
        protocol = _protocol(splits, matrix, conditions, draws, most_per_class)
        results = Results(shots, protocol, [], list(confounds(everything)), is_matrix=matrix)
        for caution in results.cautions:
            warnings.warn(caution, stacklevel=2)
        for name, method in prepared.items():
            for fold, pools in _untrained(plan) if matrix and not method.is_trained else plan:
                scores = folder / "scores" / file_name(name) / (file_name(fold.name) if matrix else "")
                results.cells.extend(_cells(name, method, fold, pools, folder, scores, conditions[0]))
    if out is not None:
        results.write(folder)
    return results


def model_folder(out: Path, method: str, fold: Fold, seed: int = 0) -> Path:
    return out / "models" / file_name(method) / file_name(with_seed(fold.name, seed))


def _listed(names: Sequence[Any]) -> Sequence[Any]:
    return [names] if isinstance(names, str | os.PathLike) else names


def _folds(
    photos: Sequence[LabelledPhoto] | Fold,
    train_on: Sequence[str],
    test_on: Sequence[str],
    count: int | None,
    is_matrix: bool,
) -> list[Fold]:
    if isinstance(photos, Fold) + bool(count) + is_matrix > 1 or (count and train_on):
        raise ConfigError("Choose one way to split the countries: folds, a matrix, or countries to train on.")
    if isinstance(photos, Fold):
        return [photos]
    return matrix_folds(photos, train_on, test_on) if is_matrix else folds_of(photos, train_on, test_on, count)


def _untrained(plan: Sequence[tuple[Fold, list[Pool]]]) -> list[tuple[Fold, list[Pool]]]:
    """A method that does not learn fills one row of a matrix."""
    pools = {pool.name: pool for _, pools in plan for pool in pools}
    photos = list(dict.fromkeys(photo for fold, _ in plan for photo in fold.test))
    return [(Fold("not trained", [], photos), [pools[name] for name in sorted(pools)])]


def _cells(
    name: str, method: Method, fold: Fold, pools: list[Pool], out: Path, scores: Path, main: Condition
) -> Iterator[Cell]:
    """Each holds the trials of all training seeds."""
    runs = []
    for seed in range(method.seeds):
        prepare = partial(method.prepare, fold.training, model_folder(out, name, fold, seed), seed)
        runs.append(list(Measurement(name, fold, pools, seed, prepare).cells(scores, main)))
    for cells in zip(*runs, strict=True):
        yield (cell := replace(cells[-1], trials=[t for run in cells for t in run.trials], points=cells[0].points))
        if cell.condition == main and not cell.has_figures:
            warnings.warn(f"{name} scored too few photos of {cell.country}. Are they crops (--cropped)?", stacklevel=3)
        if cell.condition == main and not cell.is_unseen:
            warnings.warn(f"{name} was fitted on {cell.country}, which does not count as unseen.", stacklevel=3)


def _protocol(folds: Sequence[Fold], is_matrix: bool, conditions: list[Condition], draws: int, most: int | None) -> str:
    tested = {fold.name: list(by_country(fold.test)) for fold in folds}
    if is_matrix:
        training = "one country at a time"
    elif len(folds) == 1:
        training = ", ".join(by_country(folds[0].training)) or "nothing"
    elif all(len(names) == 1 for names in tested.values()):
        training = "every country but the measured one"
    else:
        groups = "; ".join(f"{fold}: {', '.join(names)}" for fold, names in tested.items())
        training = f"every country outside the measured fold ({groups})"
    text = (
        f"Methods that learn were trained on {training}. Each country is registered {draws} times from "
        f"{conditions[0].shots} photos a class, and measured on the photos of its other subjects"
    ) + (f", at most {most} a class." if most else ".")
    if not conditions[-1].is_cross_domain:
        return text
    return text + (
        " Across domains, the shots come from two of a fold's countries (from one, if it has only two), and up to "
        f"{QUERIES_A_DOMAIN} queries a class from each of the others are judged at one threshold."
    )


def _claim(out: Path, record: object, methods: Mapping[str, Method]) -> None:
    """Refuses a folder that holds other work, and drops the scores of methods whose code may have changed."""
    if out.exists() and not (out / RECORD_FILE).exists() and any(out.iterdir()):
        raise ConfigError(f"{out} exists and holds no benchmark. Choose another folder.")
    _require_same(out / RECORD_FILE, record)
    for name, method in methods.items():
        for part in ("scores", "models"):
            _require_same(out / part / file_name(name) / "method.json", method.identity)
        for stale in (out / "scores" / file_name(name)).glob("*/") if method.identity is None else ():
            shutil.rmtree(stale)


def _require_same(path: Path, record: object) -> None:
    content = json.dumps(record).encode()
    if path.exists() and path.read_bytes() != content:
        raise ConfigError(f"{path.parent} holds work from other data or settings. Choose another folder, or delete it.")
    write_whole(path, content)
