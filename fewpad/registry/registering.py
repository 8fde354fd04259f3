"""The methods of a registry that take support photos. Embedding and vetting run outside any transaction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from fewpad.classes import subject_digest
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.registry.editing import country, document_fields, put_country, require_free_names, require_latest
from fewpad.registry.state import State
from fewpad.registry.support import (
    OnRemarks,
    SupportImages,
    country_name,
    embedded_classes,
    images_by_class,
    report,
    require_within_limit,
    whole_support,
)
from fewpad.registry.vetting import Embedded, confusions, vetted
from fewpad.results import Country
from fewpad.storage import twins
from fewpad.storage.shots import StoredShot


def register_country(
    state: State,
    support_images: SupportImages,
    name: str | None = None,
    *,
    cropped: bool = False,
    replace: bool = False,
    force: bool = False,
    document: str | None = None,
    side: str | None = None,
    latest: int | None = None,
    on_remarks: OnRemarks = None,
) -> Country:
    """Register one design from a folder of class folders, a mapping from class to images, or bona fide images.

    What deserves a look, such as a poor photo, comes as a `SupportWarning`, or goes to `on_remarks`.
    Classes that are plainly swapped, and grey copies among the bona fide photos, are refused unless forced,
    and bona fide photos of another design are left out. `document` and `side` are as in `set_document`,
    and `latest` as in `rollback`.
    """
    chosen, classes = country_name(name, support_images), whole_support(support_images)
    stated = {} if document is None and side is None else document_fields(document, side)

    def register(model: Model) -> Country:
        shots, remarks = vetted_for(state, model, chosen, embedded_classes(model, classes, cropped=cropped), force)
        report(f"Registering {chosen}:", remarks, on_remarks)
        with state.store.writing():
            state.require_model(model)
            require_latest(state, chosen, latest)
            require_free_names(state, [chosen], replaces=replace)
            change = "replaced its shots" if state.store.find(chosen) else "registered"
            return put_country(state, chosen, shots, change, **stated)

    with state.store.reading():
        require_free_names(state, [chosen], replaces=replace)
    return state.on_one_model(register)


def add_shots(
    state: State,
    name: str,
    images: SupportImages,
    *,
    subject: str | None = None,
    cropped: bool = False,
    force: bool = False,
    on_remarks: OnRemarks = None,
) -> Country:
    """Add photos, of new species too. They come as a support set does, and `subject` says whose card they show."""
    name, classes = country(state, name).name, images_by_class(images, subject)
    if not classes:
        raise SupportError("There are no photos to add.")
    require_within_limit(sum(map(len, classes.values())))

    def add(model: Model) -> Country:
        embedded = embedded_classes(model, classes, cropped=cropped)
        with state.reading(model):
            held = state.store.current_shots(state.store.country(name).id)
        shots, remarks = vetted_for(state, model, name, embedded, force, held)
        report(f"Adding to {name}:", remarks, on_remarks)
        with state.store.writing():
            state.require_model(model)
            return _store_added(state, name, shots, embedded)

    return state.on_one_model(add)


def vetted_for(
    state: State, model: Model, name: str, embedded: Embedded, force: bool, held: Sequence[StoredShot] = ()
) -> tuple[list[StoredShot], list[str]]:
    with state.reading(model):
        refitted = state.refitted_model
    shots, remarks, design = vetted(refitted, embedded, held, force=force)
    with state.reading(model):
        return shots, [*remarks, *confusions(state, name, design)]


def _store_added(state: State, name: str, shots: Sequence[StoredShot], offered: Embedded) -> Country:
    """`shots` are those of the `offered` photos that were new when they were vetted."""
    row = state.store.country(name)
    contents = state.store.contents(row.id)
    held = state.store.shots(contents.shots)
    _name_subjects(state, held, offered)
    digests = {shot.digest for shot in held}  # another process may have just added one
    if not (new := [shot for shot in shots if shot.digest not in digests]):
        return state.summary(row)
    require_within_limit(len(held) + len(new))
    ids = contents.shots + state.store.add_shots(row.id, new)
    return state.commit(row.id, f"added {len(new)} shots", replace(contents, shots=ids))


def _name_subjects(state: State, held: Sequence[StoredShot], offered: Embedded) -> None:
    """If a stored shot is added again with a subject id, give it that id, so that `erase` can find it."""
    named = [(p, subject) for p in chain(*offered.values()) if p.quad and (subject := subject_digest(p.subject))]
    apart = twins.distances(state.model, [photo.features for photo, _ in named], [shot.features for shot in held])
    for row, column in zip(*(apart < twins.SAME_FILE).nonzero(), strict=True):
        (photo, subject), shot = named[row], held[column]
        if shot.subject not in (None, subject):
            raise SupportError(f"{photo.name} is shot {shot.id}, which has another subject id. Erase that shot first.")
        state.store.set_subject(shot.id, subject)
