"""The methods of a registry that list countries and edit one. Each edit is a new version in its history."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from fewpad.errors import CountryExistsError, RefusedChangeError, SupportError
from fewpad.registry.state import PRIORS_CHANGED, State
from fewpad.results import Country, Shot, Version
from fewpad.storage.shots import StoredShot
from fewpad.storage.store import Contents, valid_name


def countries(state: State) -> list[Country]:
    """The registered countries, sorted by name."""
    with state.store.reading():
        return [state.summary(row) for row in state.store.countries()]


def country(state: State, name: str) -> Country:
    """One country's shots, threshold and uncovered species."""
    with state.store.reading():
        return state.summary(state.store.country(name))


def shots(state: State, name: str) -> list[Shot]:
    """A country's support set. Within a class, the ids follow the order in which the photos were given."""
    with state.store.reading():
        stored = state.store.current_shots(state.store.country(name).id)
    return [Shot(shot.id, shot.label, shot.subject) for shot in stored]


def history(state: State, name: str) -> list[Version]:
    """A country's versions, oldest first."""
    with state.store.reading():
        return state.store.history(state.store.country(name).id)


def remove_shots(state: State, name: str, ids: Iterable[int]) -> Country:
    """Take shots out of the support set. They stay in the history; `erase` takes them from there too."""
    removed = set(ids)
    with state.store.writing():
        row = state.store.country(name)
        contents = state.store.contents(row.id)
        if strangers := removed - set(contents.shots):
            raise RefusedChangeError(f"{name} has no shot {min(strangers)}. `fewpad shots` lists its shots.")
        kept = replace(contents, shots=tuple(shot for shot in contents.shots if shot not in removed))
        if not state.store.is_usable(kept):
            raise SupportError(f"That would leave {name} no bona fide photo or specimen. Remove the country instead.")
        return state.commit(row.id, f"removed {len(removed)} shots", kept)


def rename(state: State, name: str, new_name: str) -> Country:
    """Give a country another name. It keeps its history."""
    with state.store.writing():
        new_name, row = valid_name(new_name), state.store.country(name)
        require_free_names(state, [new_name], advice="Choose another name.", renamed=row.summary.name)
        return state.commit(row.id, "renamed", replace(state.store.contents(row.id), name=new_name))


def rollback(
    state: State, name: str, version: int | None = None, *, latest: int | None = None, shots_only: bool = False
) -> Country:
    """Bring back a version's shots, name and threshold, as a new version. By default, undo the latest change.

    `latest` is the newest version that you saw. If someone has changed the country since, it raises.
    With `shots_only` the country keeps its present name, document, threshold and review band.
    """
    with state.store.writing():
        require_latest(state, name, latest)
        row = state.store.country(name)
        versions = state.store.history(row.id)
        newest = versions[-1].number
        if version is None:  # a refit is the whole registry's, so it is not the change to undo
            version = max(each.number for each in versions if not each.change.startswith(PRIORS_CHANGED)) - 1
        if not 1 <= version < newest:
            raise RefusedChangeError(f"{name} is at version {newest}, and has no earlier version {version}.")
        contents = state.store.contents(row.id, version)
        if not state.store.is_usable(contents):
            raise RefusedChangeError(
                f"The bona fide shots of version {version} were erased, or went with an earlier model."
            )
        if shots_only:
            kept = replace(state.store.contents(row.id), shots=contents.shots)
            return state.commit(row.id, f"rolled back to the shots of version {version}", kept)
        if contents.name != row.summary.name:
            advice = f"Version {version} has that name, so rename the other country first."
            require_free_names(state, [contents.name], advice=advice, renamed=row.summary.name)
        return state.commit(row.id, f"rolled back to version {version}", contents)


def set_document(state: State, name: str, document: str | None, side: str | None = None) -> Country:
    """State which document and side a country is, for `check_document`. With None they are read from its name.

    A document that has one side takes no `side`.
    """
    fields = document_fields(document, side)
    return change_settings(state, name, "set its document" if document else "reset its document", **fields)


def document_fields(document: str | None, side: str | None) -> dict[str, str | None]:
    if document is None and side is not None:
        raise SupportError("Name the document that this is a side of, with document= (--document).")
    return {
        key: None if name is None else valid_name(name, key) for key, name in (("document", document), ("side", side))
    }


def change_settings(state: State, name: str, change: str, **fields: object) -> Country:
    """`fields` are those of `CountrySettings`, and `change` is the history's entry."""
    with state.store.writing():
        row = state.store.country(name)
        contents = state.store.contents(row.id)
        settings = state.store.settings(contents.settings).model_copy(update=fields)
        return state.commit(row.id, change, replace(contents, settings=state.store.add_settings(row.id, settings)))


def require_latest(state: State, name: str, latest: int | None) -> None:
    """Refuse a change by someone who last saw version `latest`, if the country has changed or gone since."""
    if latest is not None and latest != state.store.latest_version(state.store.country(name).id):
        raise RefusedChangeError("The country has been changed meanwhile. Look at its history again.")


def require_free_names(
    state: State,
    names: Collection[str],
    *,
    replaces: bool = False,
    advice: str = "Pass replace=True (--replace) to replace it.",
    renamed: str | None = None,
) -> None:
    """Refuse a name that is taken, ignoring case: `Estonia` beside `estonia` would split one design's checks."""
    taken = set(state.store.names().values())
    folded = {name.casefold(): name for name in taken - {renamed}}
    for name in names:
        if name in taken and not replaces:
            raise CountryExistsError(f"{name!r} is registered already. {advice}")
        if name not in taken and (other := folded.get(name.casefold())):
            raise CountryExistsError(
                f"{name!r} is registered already as {other!r}. Use that spelling, or another name."
            )


def put_country(state: State, name: str, new_shots: Iterable[StoredShot], change: str, **fields: object) -> Country:
    """Within a writing transaction. A country of that name keeps its history, and the settings not among `fields`."""
    store, row = state.store, state.store.find(name)
    number = row.id if row else store.add_country(name)
    settings = store.contents(number).settings if row else None
    if fields:
        settings = store.add_settings(number, store.settings(settings).model_copy(update=fields))
    return state.commit(number, change, Contents(name, store.add_shots(number, new_shots), settings))
