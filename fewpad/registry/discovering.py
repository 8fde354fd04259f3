"""The method of a registry that groups the cases of unknown designs, and the registration of such a group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewpad.cases.clustering import groups_of
from fewpad.cases.keeping import tidy_up
from fewpad.cases.rescoring import with_embeddings
from fewpad.cases.selection import labelled_rows, select
from fewpad.classes import BONA_FIDE
from fewpad.decision.gates import Gates
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import LAYOUT
from fewpad.errors import SupportError
from fewpad.progress import tracked
from fewpad.registry.casework import cases_by_id
from fewpad.registry.registering import register_country
from fewpad.registry.state import State
from fewpad.registry.support import OnRemarks, report
from fewpad.results import Case, Country
from fewpad.storage.backend import among
from fewpad.storage.cases import CaseRow, parts

MAX_GROUPS, CANDIDATES, PER_CLASS = 100, 8, 32
SHORTLIST = 64  # a group's most typical cases, from which its candidates are taken


@dataclass(frozen=True)
class DesignGroup:
    """The cases of one design that is not registered."""

    id: int  # of its oldest case
    size: int
    labels: dict[str, int]  # how many of its cases have each
    candidates: tuple[Case, ...]  # the best to label: typical, flawless and of different subjects
    _state: State = field(repr=False, compare=False)
    _ids: list[int] = field(repr=False)

    @cached_property
    def cases(self) -> list[Case]:
        """The most typical first. They are read when first asked for."""
        return cases_by_id(self._state, self._ids)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without `cases`."""
        candidates = [case.to_dict() for case in self.candidates]
        return {"id": self.id, "size": self.size, "labels": self.labels, "candidates": candidates}

    def register(
        self,
        name: str,
        *,
        document: str | None = None,
        side: str | None = None,
        force: bool = False,
        on_remarks: OnRemarks = None,
    ) -> Country:
        """Register the design from its labelled cases. All its cases become the new country's."""
        state, store = self._state, self._state.store
        with store.writing():
            shots, remarks = _shots(state, labelled_rows(store.cases, f"country IS NULL AND id {among(self._ids)}"))
            country = register_country(
                state, shots, name, force=force, document=document, side=side, on_remarks=remarks.extend
            )
            report(f"Registering {country.name}:", remarks, on_remarks)
            store.cases.update(self._ids, "country = coalesce(country, $1)", store.country(country.name).id)
        return country


def discover(state: State, *, min_size: int = 1) -> list[DesignGroup]:
    """The cases of unknown designs, in a group for each design: the largest first, and at most 100."""
    store = state.store
    tidy_up(store)
    with store.reading():
        labels = dict(store.cases.select("id, label", "country IS NULL AND is_queued = 1", then="ORDER BY id"))
        min_similarity = state.min_similarity
    ids, layouts = [], bytearray()
    for part in tracked(parts(list(labels)), "Reading cases", "batch"):
        with store.reading():
            for number, layout in store.cases.sketches("layout", part):
                ids.append(number)
                layouts += layout
    if not ids:
        return []
    groups: list[DesignGroup] = []
    found = groups_of(np.frombuffer(layouts, np.uint8).reshape(len(ids), 2, -1), min_similarity)
    for members in sorted(([ids[n] for n in group] for group in found), key=lambda group: (-len(group), min(group))):
        if len(members) < min_size or len(groups) == MAX_GROUPS:
            break
        with state.reading():
            rows = _candidates(store.cases.by_id(members[:SHORTLIST]))
            features = store.cases.features(members[0])
            if not features or max(state.nearest(features[LAYOUT]).values(), default=0) >= min_similarity:
                continue  # it has been registered since, or the cards were claimed to be of another design
            candidates = tuple(store.cases.public(rows))
        counts = Counter(labels[number] for number in members if labels[number])
        groups.append(DesignGroup(min(members), len(members), dict(counts), candidates, state, members))
    return groups


def _candidates(rows: Sequence[CaseRow]) -> list[CaseRow]:
    by_subject: dict[str, CaseRow] = {}
    for row in sorted(rows, key=_flaws):
        by_subject.setdefault(row.subject, row)
    return list(by_subject.values())[:CANDIDATES]


def _flaws(row: CaseRow) -> int:
    return len(row.verdict.reasons.keys() & Gates.model_fields.keys())


def _shots(state: State, rows: Sequence[CaseRow]) -> tuple[dict[str, list[Embedding]], list[str]]:
    """As a proposal would choose them, and remarks on the rest. The best bona fide cases stand in for the country."""
    photos = {case.row: case.photo for case in with_embeddings(state.store, rows)}
    if not (best := _candidates([row for row in photos if row.label == BONA_FIDE])):
        raise SupportError("None of the group's cases is labelled bona_fide. Label some of its candidates first.")
    judge = Assessor(state.refitted_model, {BONA_FIDE: [photos[row].features for row in best]})
    selection, shots = select(state.store, rows, judge, [], PER_CLASS), dict[str, list[Embedding]]()
    for row, shot in selection.chosen.items():
        shots.setdefault(shot.label, []).append(photos[row])
    remarks = [f"{photos[row].name}: left out ({reason})." for row, reason in selection.left_out.items()]
    if BONA_FIDE not in shots:
        raise SupportError(
            "\n  ".join(["None of the group's bona fide cases will do as a shot. Label others.", *remarks])
        )
    return shots, remarks
