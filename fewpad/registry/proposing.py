"""The methods of a registry that try a change of a country on its cases. Only `Proposal.apply` writes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fewpad.calibration.operating_point import ManualThreshold, safe_floor
from fewpad.cases.comparison import compare
from fewpad.cases.keeping import tidy_up
from fewpad.cases.proposal import Flip, LeftOut, Proposal
from fewpad.cases.sample import recalibrated
from fewpad.cases.selection import Selection, labelled_rows, relabelled, select
from fewpad.classes import is_attack
from fewpad.detector.assessor import Assessor
from fewpad.errors import CaseError, RefusedChangeError, SupportError
from fewpad.registry.editing import country as summary_of
from fewpad.registry.editing import require_latest
from fewpad.registry.registering import vetted_for
from fewpad.registry.state import LoadedCountry, State
from fewpad.registry.support import SupportImages, embedded_classes, images_by_class, require_within_limit
from fewpad.registry.thresholds import require_safe
from fewpad.results import Country
from fewpad.storage.shots import MAX_SHOTS, StoredShot, counted, support_of
from fewpad.storage.store import CountrySettings

NO_RATES = "There are no labelled cases of other subjects, so there are no error rates."
HARD_CASES = (
    "These rates are of the labelled cases, which the queue picks for being hard. The report has the traffic's."
)
STALE = (
    "Its threshold would go stale, and only the stricter of it and the shots' would apply. Set or calibrate it again."
)


@dataclass(frozen=True)
class CountrySnapshot:
    """A country as one transaction saw it."""

    id: int
    name: str
    loaded: LoadedCountry
    shots: list[StoredShot]
    settings: CountrySettings

    @classmethod
    def of(cls, state: State, name: str) -> "CountrySnapshot":
        store = state.store
        tidy_up(store)
        with store.reading():
            row = store.country(name)
            contents = store.contents(row.id)
            shots, settings = store.shots(contents.shots), store.settings(contents.settings)
            return cls(row.id, contents.name, state.loaded(name), shots, settings)


@dataclass(frozen=True)
class Change:
    shots: list[StoredShot]  # all that the country would have. The new ones have no id
    settings: CountrySettings
    cause: str  # for the history
    selection: Selection = field(default_factory=Selection)
    remarks: Sequence[str] = ()


def propose(state: State, country: str, *, per_class: int = 32) -> Proposal:
    """Choose shots from the labelled cases, until a class has `per_class`, and show what they would change.

    Cases that look mislabelled, repeat others or are poor photos are left out. It changes nothing until `apply()`.
    """
    if not 1 <= per_class <= MAX_SHOTS:
        raise CaseError(f"A class has 1 to {MAX_SHOTS} shots, unlike {per_class}.")
    present, store = CountrySnapshot.of(state, country), state.store
    outdated = relabelled(store, present.shots)
    held = [shot for shot in present.shots if shot.id not in outdated]
    with store.reading():
        rows = labelled_rows(store.cases, "country = $1", present.id)
    if (calibration := present.settings.calibration) and calibration.from_cases:  # it needs its sample
        sampled = {photo.subject for photo in calibration.photos}
        rows = [row for row in rows if row.subject not in sampled]
    selection = select(store, rows, present.loaded.assessor, held, per_class)
    remarks = [f"The case of shot {number} has lost the label that it had." for number in outdated]
    shots = [*held, *selection.chosen.values()]
    return _proposal(state, present, Change(shots, present.settings, "applied a proposal", selection, remarks))


def dry_run(
    state: State,
    country: str,
    *,
    add: SupportImages | None = None,
    remove: Iterable[int] = (),
    threshold: float | None = None,
    version: int | None = None,
    cropped: bool = False,
    force: bool = False,
) -> Proposal:
    """Show what a change would do to the country's cases: photos to `add`, shots to `remove`, a `threshold` by hand.

    With `version`, it starts from that version's shots, and not from today's. `force` is as in `add_shots` and
    `set_threshold`. It changes nothing until `apply()`.
    """
    present, store, removed = CountrySnapshot.of(state, country), state.store, set(remove)
    shots, settings, remarks = present.shots, present.settings, list[str]()
    if version is not None:
        if not 1 <= version <= present.loaded.version:
            raise RefusedChangeError(f"{present.name} is at version {present.loaded.version}, and has no {version}.")
        with store.reading():
            shots = store.shots(store.contents(present.id, version).shots)
    if strangers := removed - {shot.id for shot in shots}:
        raise RefusedChangeError(f"{present.name} has no shot {min(strangers)}. `fewpad shots` lists its shots.")
    shots, model = [shot for shot in shots if shot.id not in removed], present.loaded.assessor.model
    if add is not None:
        with store.reading():
            stored_model = state.model
        embedded = embedded_classes(stored_model, images_by_class(add), cropped=cropped)
        new, remarks = vetted_for(state, stored_model, present.name, embedded, force, shots)
        shots += new
    _require_usable(present.name, shots)
    if threshold is not None:
        enrolment = Assessor(model, support_of(shots)).enrolment
        require_safe(
            present.name, safe_floor(enrolment.margins[enrolment.framing], enrolment.expected), threshold, force
        )
        with store.reading():
            manual = ManualThreshold(threshold=threshold, basis=state.basis_of(shots), kind=enrolment.framing)
        settings = settings.model_copy(update={"calibration": None, "manual": manual})
    return _proposal(state, present, Change(shots, settings, "applied a dry run", remarks=remarks))


def _proposal(state: State, present: CountrySnapshot, change: Change) -> Proposal:
    store, before = state.store, present.loaded.assessor
    _require_usable(present.name, change.shots)
    with store.reading():
        basis = state.basis_of(change.shots)
    settings = recalibrated(store, present.id, before.model, change.shots, change.settings, basis)

    def assessor_with(shots: Sequence[StoredShot]) -> Assessor:
        usable = change.shots if all(is_attack(shot.label) for shot in shots) else shots
        return Assessor(before.model, support_of(usable), present.name, settings, basis)

    subjects = {shot.subject for shot in present.shots if shot.subject}
    comparison = compare(store, present.id, before, subjects, change.shots, assessor_with)
    changes, after = (basis, change.settings) != (present.loaded.basis, present.settings), assessor_with(change.shots)
    remarks = [*change.remarks, HARD_CASES if comparison.before else NO_RATES]
    left_out = change.selection.left_out
    with store.reading():
        chosen, refused = store.cases.public(change.selection.chosen), store.cases.public(left_out)
        flipped = store.cases.public(row for row, _, _ in comparison.flips)
    identity = present.id, present.loaded.version, basis, change.settings.model_dump_json()
    return Proposal(
        country=present.name,
        version=present.loaded.version,
        digest=hashlib.sha256(ascii(identity).encode()).hexdigest()[:16],
        added=counted(shot.label for shot in change.shots if shot not in present.shots),
        cases=tuple(chosen),
        removed=tuple(shot.id for shot in present.shots if shot not in change.shots),
        left_out=tuple(map(LeftOut, refused, left_out.values())),
        thresholds=(before.thresholds[before.enrolment.framing], after.thresholds[after.enrolment.framing]),
        before=comparison.before,
        after=comparison.after,
        compared=comparison.compared,
        flips=tuple(Flip(case, *flip[1:]) for case, flip in zip(flipped, comparison.flips, strict=True)),
        remarks=(*remarks, *[STALE] * (changes and settings.is_stale(basis))),
        _changes=changes,
        _apply=partial(_apply, state, present, change) if changes else partial(summary_of, state, present.name),
    )


def _apply(state: State, present: CountrySnapshot, change: Change) -> Country:
    store, chosen = state.store, list(change.selection.chosen)
    with store.writing():
        if store.country(present.name).id != present.id:
            raise RefusedChangeError("The country has been registered anew meanwhile. Propose again.")
        require_latest(state, present.name, present.loaded.version)
        kept = [shot.id for shot in change.shots if shot.id]
        labels = [row.label for row in store.cases.by_id([row.id for row in chosen])]
        if labels != [row.label for row in chosen] or len(store.shots(kept)) != len(kept):
            raise RefusedChangeError("Some of its photos have been erased or labelled anew meanwhile. Propose again.")
        contents = store.contents(present.id)
        ids = (*kept, *store.add_shots(present.id, (shot for shot in change.shots if not shot.id)))
        if change.settings != present.settings:
            contents = replace(contents, settings=store.add_settings(present.id, change.settings))
        return state.commit(present.id, change.cause, replace(contents, shots=ids))


def _require_usable(name: str, shots: Sequence[StoredShot]) -> None:
    require_within_limit(len(shots))
    if all(is_attack(shot.label) for shot in shots):
        raise SupportError(f"That would leave {name} no bona fide photo or specimen.")
