"""One trained model on the test photos of one fold. Its scores are kept in files, so that a run can resume."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fewpad.data.photos import LabelledPhoto
from fewpad.evaluation.cells import Cell
from fewpad.evaluation.conditions import Condition, Pool
from fewpad.evaluation.episode_map import Point, points_of
from fewpad.evaluation.protocols import Fold
from fewpad.evaluation.results import file_name
from fewpad.evaluation.scorers import Scorer
from fewpad.evaluation.scores import Trial, read_scores, write_scores
from fewpad.files import write_whole
from fewpad.progress import tracked

SEEN_MARK, TRANSDUCTIVE_MARK = "not-unseen.txt", "transductive.txt"


class Measurement:
    """It trains only if a score file is missing, and then once. It embeds each test photo once."""

    def __init__(
        self, method: str, fold: Fold, pools: Sequence[Pool], seed: int, prepare: Callable[[], Scorer]
    ) -> None:
        self._method, self._fold, self._pools, self._seed, self._prepare = method, fold, pools, seed, prepare
        self._embeddings: dict[LabelledPhoto, Any] = {}

    def cells(self, scores: Path, mapped: Condition) -> Iterator[Cell]:
        """Only the condition `mapped` gets a map of its first episode."""
        for pool in self._pools:
            folder = scores / file_name(pool.name)
            for condition in pool.episodes:
                path = folder / f"{with_seed(condition.file_stem, self._seed)}.csv"
                map_path = path.with_suffix(".map.json") if condition == mapped else None
                if not path.exists():
                    self._mark(pool, folder)
                    write_scores(path, self._trials(pool, condition))
                if map_path and not map_path.exists():
                    write_whole(map_path, json.dumps(self._points(pool, condition)).encode())
                points = [Point(*values) for values in json.loads(map_path.read_bytes())] if map_path else []
                is_seen, is_transductive = ((folder / mark).exists() for mark in (SEEN_MARK, TRANSDUCTIVE_MARK))
                trials = read_scores(path)
                yield Cell(
                    self._method, pool.name, condition, not is_seen, trials, points, self._fold.name, is_transductive
                )

    @cached_property
    def _scorer(self) -> Scorer:
        tqdm.write(f"{self._method}, {with_seed(self._fold.name, self._seed)}", file=sys.stderr)
        return self._prepare()

    def _mark(self, pool: Pool, folder: Path) -> None:
        countries = {photo.country for photo in pool.photos}
        if self._scorer.fitted_photos.has_seen([photo for photo in self._fold.test if photo.country in countries]):
            write_whole(folder / SEEN_MARK, b"The model was fitted on this country, so these scores are no evidence.\n")
        if self._scorer.is_transductive:
            write_whole(folder / TRANSDUCTIVE_MARK, b"The model saw all of a draw's queries at once.\n")

    def _embedded(self, pool: Pool) -> list[Any]:
        """One country is held in memory at a time, unless a cross-domain pool will need the whole fold."""
        if pool.photos[0] not in self._embeddings:
            widest = max((p for p in self._pools if pool.photos[0] in p.photos), key=lambda p: len(p.photos))
            embeddings = self._scorer.embed(tracked(widest.photos, widest.name))
            self._embeddings = dict(zip(widest.photos, embeddings, strict=True))
        return [self._embeddings[photo] for photo in pool.photos]

    def _points(self, pool: Pool, condition: Condition) -> list[Point]:
        vectors = [None if embedding is None else self._scorer.vector(embedding) for embedding in self._embedded(pool)]
        episode = pool.episodes[condition][0]
        return points_of(_taken(episode.support, vectors), _taken(episode.queries, vectors))

    def _trials(self, pool: Pool, condition: Condition) -> Iterator[Trial]:
        embeddings, scorer = self._embedded(pool), self._scorer
        for draw, episode in enumerate(tracked(pool.episodes[condition], f"{pool.name}, {condition}", "draw")):
            queries = [index for group in episode.queries.values() for index in group]
            asked = [index for index in queries if embeddings[index] is not None]
            given = scorer.answers(_taken(episode.support, embeddings), [embeddings[p] for p in asked]) if asked else []
            answers = dict(zip(asked, given, strict=True))
            for index in queries:
                photo, (score, threshold, outcome) = pool.photos[index], answers.get(index, scorer.no_answer)
                subject = f"{photo.country}/{photo.subject}" if condition.is_cross_domain else photo.subject
                about = (pool.name, str(draw), outcome, str(self._seed))
                yield Trial(subject, str(photo.path), photo.label, score, threshold, *about)


def with_seed(name: str, seed: int) -> str:
    """The first training keeps the plain name, so that more seeds can be added to a finished run."""
    return f"{name}-seed-{seed}" if seed else name


def _taken(indices: Mapping[str, list[int]], items: Sequence[Any]) -> dict[str, list[Any]]:
    """Without the photos that have no embedding, or the classes that are left with none."""
    taken = {label: [items[index] for index in group if items[index] is not None] for label, group in indices.items()}
    return {label: group for label, group in taken.items() if group}
