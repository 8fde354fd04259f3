"""Run methods on the same episodes, and keep a score file for each method, country and number of shots."""

import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from tqdm import tqdm

from fewpad.data.episodes import Episode, EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, listing_digest, thinned
from fewpad.errors import ConfigError, ImageError
from fewpad.evaluation.confounds import confounds
from fewpad.evaluation.protocols import Fold
from fewpad.evaluation.results import Cell, Results
from fewpad.evaluation.scores import Trial, read_scores, write_scores
from fewpad.files import write_whole
from fewpad.progress import tracked

RECORD_FILE = "benchmark.json"


class Scorer(Protocol):
    """A method that is ready for a new country."""

    def has_seen(self, photos: Sequence[LabelledPhoto]) -> bool: ...

    def embed(self, photo: LabelledPhoto) -> Any:
        """None if the photo shows no card."""

    def score(self, shots: Mapping[str, list[Any]], queries: list[Any]) -> tuple[list[float], float]:
        """The queries' scores, higher for bona fide or NaN for no answer, and the threshold."""


@dataclass(frozen=True)
class Method:
    name: str
    identity: str  # changes with anything that changes its scores
    prepare: Callable[[Sequence[LabelledPhoto], Path], Scorer]  # learns from the photos, or goes on from the folder


@dataclass(frozen=True)
class Design:
    shots: int = 4
    sweep: tuple[int, ...] = ()  # further numbers of shots
    draws: int = 20
    most_per_class: int | None = None  # test photos of each country
    seed: int = 0


def run_benchmark(folds: Sequence[Fold], methods: Sequence[Method], design: Design, out: Path) -> Results:
    """What `out` already holds is not done again."""
    if len({method.name.casefold() for method in methods}) < len(methods):
        raise ConfigError("Two methods have the same name. Rename a file or folder.")
    tests = [by_country(thinned(fold.test, design.most_per_class, design.seed)) for fold in folds]
    episodes = {
        country: {
            shots: list(EpisodeSampler(own, shots=shots, queries=None, length=design.draws, seed=design.seed))
            for shots in sorted({design.shots, *design.sweep})
        }
        for test in tests
        for country, own in test.items()
    }
    if out.exists() and not (out / RECORD_FILE).exists() and any(out.iterdir()):
        raise ConfigError(f"{out} exists and holds no benchmark. Choose another folder.")
    listings = [(fold.name, listing_digest(fold.training), listing_digest(fold.test)) for fold in folds]
    _require_same(out / RECORD_FILE, asdict(design) | {"shots": None, "sweep": None, "folds": listings})
    for method in methods:
        for kind in ("scores", "models"):
            _require_same(out / kind / _file_name(method.name) / "method.json", method.identity)
    everything = dict.fromkeys(photo for fold in folds for photo in (*fold.test, *fold.training))
    results = Results(design.shots, _protocol(folds, design), [], list(confounds(list(everything))))
    for caution in results.cautions:
        warnings.warn(caution, stacklevel=2)
    for method in methods:
        for fold, test in zip(folds, tests, strict=True):
            results.cells.extend(_cells(method, fold, test, episodes, out))
    return results


def model_folder(out: Path, method: str, fold: Fold) -> Path:
    return out / "models" / _file_name(method) / _file_name(fold.name)


def _cells(
    method: Method,
    fold: Fold,
    test: dict[str, list[LabelledPhoto]],
    episodes: dict[str, dict[int, list[Episode]]],
    out: Path,
) -> Iterator[Cell]:
    @cache
    def scorer() -> Scorer:
        tqdm.write(f"{method.name}, {fold.name}", file=sys.stderr)
        return method.prepare(fold.training, model_folder(out, method.name, fold))

    for country, photos in test.items():
        folder, embeddings = out / "scores" / _file_name(method.name) / _file_name(country), list[Any]()
        seen_mark = folder / "not-unseen.txt"
        for shots, draws in episodes[country].items():
            path = folder / f"{shots}-shot.csv"
            if not path.exists():
                if scorer().has_seen([photo for photo in fold.test if photo.country == country]):
                    write_whole(seen_mark, b"The model was fitted on this country, so these scores are no evidence.\n")
                embeddings = embeddings or [_embedded(scorer(), photo) for photo in tracked(photos, country)]
                write_scores(path, _trials(scorer(), photos, embeddings, draws))
            yield (cell := Cell(method.name, country, shots, not seen_mark.exists(), read_scores(path)))
        if not cell.has_figures:
            warnings.warn(
                f"{method.name} scored too few photos of {country}. Are they crops (--cropped)?", stacklevel=2
            )
        if seen_mark.exists():
            warnings.warn(f"{method.name} was fitted on {country}, which does not count as unseen.", stacklevel=2)


def _embedded(scorer: Scorer, photo: LabelledPhoto) -> Any:
    try:
        return scorer.embed(photo)
    except ImageError as error:
        warnings.warn(f"{error}. It counts as a photo with no answer.", stacklevel=2)
        return None


def _trials(
    scorer: Scorer, photos: list[LabelledPhoto], embeddings: list[Any], draws: list[Episode]
) -> Iterator[Trial]:
    for draw, episode in enumerate(draws):
        shots = {c: [embeddings[p] for p in own if embeddings[p] is not None] for c, own in episode.support.items()}
        queries = [place for own in episode.queries.values() for place in own]
        asked = [place for place in queries if embeddings[place] is not None]
        usable = {label: own for label, own in shots.items() if own}
        values, threshold = scorer.score(usable, [embeddings[place] for place in asked]) if asked else ([], math.nan)
        scores = dict(zip(asked, values, strict=True))
        for photo, score in ((photos[place], scores.get(place, math.nan)) for place in queries):
            yield Trial(photo.subject, str(photo.path), photo.label, score, threshold, photo.country, str(draw))


def _protocol(folds: Sequence[Fold], design: Design) -> str:
    trained_on = ", ".join(by_country(folds[0].training))
    training = "every country but the measured one" if len(folds) > 1 else trained_on or "nothing"
    limit = f", at most {design.most_per_class} a class" if design.most_per_class else ""
    return (
        f"Methods that learn were trained on {training}. Each country is registered {design.draws} times from "
        f"{design.shots} photos a class, and measured on the photos of its other subjects{limit}."
    )


def _require_same(path: Path, record: object) -> None:
    content = json.dumps(record).encode()
    if path.exists() and path.read_bytes() != content:
        raise ConfigError(f"{path.parent} holds work from other data or settings. Choose another folder, or delete it.")
    write_whole(path, content)


def _file_name(name: str) -> str:
    """Names from a manifest can hold anything."""
    return quote(name, safe=" ", errors="replace").replace(".", "%2E")
