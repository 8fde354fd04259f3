"""The methods of a registry that list, label and expire cases. None of them changes a country."""

from dataclasses import replace
from typing import get_args

from fewpad import __version__
from fewpad.cases import keeping, queue
from fewpad.cases import report as reports
from fewpad.cases.labels import Labelling, Labels, read_labels, set_labels, valid_label
from fewpad.cases.periods import Moment, within
from fewpad.cases.references import valid_reference
from fewpad.classes import subject_digest
from fewpad.errors import CaseError, shortened
from fewpad.progress import tracked
from fewpad.registry.state import State
from fewpad.results import Case, Outcome, Retention
from fewpad.storage.cases import parts

MAX_QUEUE, MAX_DAYS, MAX_ROWS = 1000, 36_500, 2**62


def cases(
    state: State,
    *,
    country: str | None = None,
    reference: str | None = None,
    subject: str | None = None,
    outcome: str | None = None,
    label: str | None = None,
    labelled: bool | None = None,
    review: bool | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Case]:
    """The kept cases that meet every filter, newest first. Each try, and each side of a document, is one."""
    if outcome not in (None, *get_args(Outcome)):
        raise CaseError(f"An outcome is one of {', '.join(get_args(Outcome))}, unlike {shortened(str(outcome))!r}.")
    if not (0 <= (limit or 0) <= MAX_ROWS and 0 <= offset <= MAX_ROWS):
        raise CaseError("A limit or an offset is a count, from 0.")
    store = state.store
    keeping.tidy_up(store)
    with store.reading():
        filters = {
            "country": None if country is None else store.country(country).id,
            "reference": None if reference is None else valid_reference(reference),
            "subject": None if subject is None else subject_digest(subject) or "",
            "outcome": outcome,
            "label": None if label is None else valid_label(label, _species(state)),
            "review": None if review is None else int(review),
        }
        given = {column: value for column, value in filters.items() if value is not None}
        conditions = [within(since, until), *(f"{column} = ${number}" for number, column in enumerate(given, 1))]
        if labelled is not None:
            conditions.append("label IS NOT NULL" if labelled else "label IS NULL")
        page = f"ORDER BY id DESC LIMIT {MAX_ROWS if limit is None else limit:d} OFFSET {offset:d}"
        ids = store.cases.ids(" AND ".join(conditions), *given.values(), then=page)
    return cases_by_id(state, ids)


def cases_by_id(state: State, ids: list[int]) -> list[Case]:
    """A few at a time, so that checks go on."""
    found = []
    for part in tracked(parts(ids), "Reading cases", "batch"):
        with state.store.reading():
            found += state.store.cases.public(state.store.cases.by_id(part))
    return found


def label(
    state: State, reference: str, label: str | None, *, attempt: int | None = None, side: int | None = None
) -> list[Case]:
    """Say what a case really was: `bona_fide`, an attack species, or `unclear`. None takes the label off.

    By default it goes to each side of the latest try.
    """
    table = state.store.cases
    with state.store.recording():
        ids = set_labels(table, [Labelling(reference, label, attempt, side)], _species(state))
        return table.public(table.by_id(ids))


def label_many(state: State, labels: Labels) -> int:
    """Label all or none, and count them. `labels` maps references to labels, or is a table with `case` and `label`.

    A table is a path or its bytes, and may also have the columns `attempt` and `side`.
    """
    labellings = list(read_labels(labels))
    with state.store.recording():
        return len(set_labels(state.store.cases, tracked(labellings, "Labelling", "case"), _species(state)))


def review_queue(state: State, country: str, count: int = 20) -> list[Case]:
    """The unlabelled cases whose labels would teach most, mixed with a random sample. It reserves none."""
    if not 1 <= count <= MAX_QUEUE:
        raise CaseError(f"A queue has 1 to {MAX_QUEUE} cases, unlike {count}.")
    keeping.tidy_up(state.store)
    with state.store.reading():
        number, assessor = state.store.country(country).id, state.assessor(country)
    return cases_by_id(state, [row.id for row in queue.queue(state.store, number, assessor, count)])


def retention(state: State) -> Retention:
    """For how many days cases are kept."""
    with state.store.reading():
        return state.store.cases.retention()


def set_retention(state: State, days: float | None = None, labelled_days: float | None = None) -> Retention:
    """It holds for the cases that are kept already too, and so may delete some at once."""
    changes = {name: value for name, value in (("days", days), ("labelled_days", labelled_days)) if value is not None}
    with state.store.recording():
        chosen = replace(state.store.cases.retention(), **changes)
        if not 0 < chosen.days <= chosen.labelled_days <= MAX_DAYS:
            raise CaseError(
                f"Cases are kept for more than 0 days, and labelled ones at least as long, up to {MAX_DAYS:,} days: "
                f"unlike {chosen.days:g} and {chosen.labelled_days:g}."
            )
        state.store.cases.set_retention(chosen)
    keeping.delete_expired(state.store)
    return chosen


def expire_cases(state: State, *, rewrite: bool = True) -> int:
    """Delete the expired cases that are left, and count them.

    With `rewrite` it then clears the files of all deleted rows' bytes, while checks wait.
    """
    deleted = keeping.delete_expired(state.store)
    if rewrite:
        with state.store.recording():  # an older registry gets the tables that are about to be cleared
            state.forget_cases()
        state.store.drop_free_space()
    return deleted


def report(state: State, country: str | None = None, *, since: Moment = None, until: Moment = None) -> str:
    """One HTML page for a compliance officer: outcomes, reasons, error rates, and what is not covered."""
    condition, store = within(since, until), state.store
    keeping.tidy_up(store)
    with store.reading():
        rows = store.countries() if country is None else [store.country(country)]
        countries = {row.id: state.summary(row) for row in rows}
    if country is not None:
        condition += f" AND country = {rows[0].id:d}"
    period = f"From {since or 'the oldest case'} to {until or 'now'}, in UTC"
    scope = "all countries" if country is None else rows[0].summary.name
    return reports.report(store, countries, condition, scope, period, __version__)


def _species(state: State) -> set[str]:
    """Those that the model or any shot has."""
    shots = state.store.sql.execute("SELECT DISTINCT class FROM shots")
    return {*state.model.settings.species, *(name for (name,) in shots)}
