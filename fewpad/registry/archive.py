"""Export files: a ZIP of `manifest.json` and one safetensors file a shot. `docs/formats.md` describes them."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AliasChoices, Field
from safetensors import SafetensorError

from fewpad.classes import class_named, is_attack
from fewpad.detector import features as names
from fewpad.detector.composite.networks import REGIONS
from fewpad.detector.model import SHIPPED, Model
from fewpad.detector.settings import Section
from fewpad.errors import DataError, ModelError, RegistryError, SupportError
from fewpad.files import drafted
from fewpad.imaging.measures import COLOUR_GRID
from fewpad.registry.editing import put_country, require_room
from fewpad.registry.operating_point import OperatingPoint
from fewpad.registry.shots import StoredShot
from fewpad.registry.state import State
from fewpad.registry.support import MAX_SHOTS, valid_name
from fewpad.results import Country

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES, MAX_SHOT_BYTES = 200_000_000, 4_000_000
MAX_VALUE = 1e6


class ShotEntry(Section):
    label: str
    subject: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None
    digest: str = Field(pattern="^[0-9a-f]{16}$")


class CountryEntry(Section):
    name: str
    shots: list[ShotEntry] = Field(min_length=1, max_length=MAX_SHOTS)
    operating_point: OperatingPoint = Field(validation_alias=AliasChoices("operating_point", "calibration"))


class Manifest(Section):
    format_version: Literal[1, 2]
    preset: str | None
    model: str  # its fingerprint
    countries: list[CountryEntry]


def write_archive(state: State, chosen: Sequence[str] | None, path: Path) -> list[str]:
    store, entries = state.store, list[CountryEntry]()
    rows = store.countries() if chosen is None else [store.country(name) for name in dict.fromkeys(chosen)]
    with drafted(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for row in rows:
            contents = store.contents(row.id)
            shots = store.shots(contents.shots)
            for place, shot in enumerate(shots):
                archive.writestr(_member(len(entries), place), shot.content)
            listed = [ShotEntry(label=shot.label, subject=shot.subject, digest=shot.digest) for shot in shots]
            point = store.operating_point(contents.operating_point)
            entries.append(CountryEntry(name=contents.name, shots=listed, operating_point=point))
        preset, model, _ = store.header()
        fields = {"format_version": FORMAT_VERSION, "preset": preset, "model": model, "countries": entries}
        archive.writestr(MANIFEST, Manifest.model_validate(fields).model_dump_json())
    return [entry.name for entry in entries]


class Archive:
    """An export that is open for reading. Nothing in it is trusted, and nothing is unpacked to disk."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._zip = path, archive
        with self._faults_named():
            text = self._read(MANIFEST, MAX_MANIFEST_BYTES)
            if json.loads(text)["format_version"] > FORMAT_VERSION:
                raise RegistryError(f"{path} was exported by a newer fewpad. Upgrade fewpad to import it.")
            self.manifest = Manifest.model_validate_json(text)
            listed = [entry.name for entry in self.manifest.countries]
            if len(set(listed)) < len(listed) or any(valid_name(name) != name for name in listed):
                raise ValueError("its countries' names are not valid")
            if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
                raise ValueError("its members overlap")

    @cached_property
    def shipped_model(self) -> tuple[str, Model] | None:
        """The preset that embedded the shots, if any did. Its name may be an earlier edition's, such as `fast-1`."""
        models = ((name, Model.load(name)) for name in SHIPPED)
        return next((found for found in models if found[1].fingerprint == self.manifest.model), None)

    def model_for(self, preset: str | None, own: Model) -> Model:
        """For a registry with no countries yet. Any edition of its preset will do."""
        if own.fingerprint == self.manifest.model or not self.shipped_model:
            return own
        name, model = self.shipped_model
        return model if name.partition("-")[0] == preset else own

    def checked(self, model: Model, chosen: Sequence[str] | None) -> list[int]:
        """The places of the chosen countries, once every shot of theirs has proved fit for the model."""
        self._require_model(model)
        listed = [entry.name for entry in self.manifest.countries]
        if absent := set(chosen or ()) - set(listed):
            raise RegistryError(f"{self._path} holds no country named {min(absent)!r}.")
        places = [place for place, name in enumerate(listed) if chosen is None or name in chosen]
        for place in places:
            shots = self._shots(place)
            with self._faults_named():
                if all(is_attack(shot.label) for shot in shots):
                    raise ValueError(f"{listed[place]} has no bona fide shot or specimen")
                for shot in shots:
                    _check_shot(shot, model)
        return places

    def write_into(self, state: State, places: list[int], replaces: bool) -> list[Country]:
        store, countries = state.store, []
        if not store.countries() and (model := self.model_for(store.header().preset, state.model)) is not state.model:
            store.replace_model(store.header().preset, model)
        self._require_model(state.model)
        entries = {place: self.manifest.countries[place] for place in places}
        require_room(state, [entry.name for entry in entries.values()], replaces=replaces)
        for place, entry in entries.items():
            countries.append(put_country(state, entry.name, self._shots(place), "imported", entry.operating_point))
        return countries

    def _require_model(self, model: Model) -> None:
        if self.manifest.model != model.fingerprint:
            name = self.shipped_model[0] if self.shipped_model else "the model folder that made it"
            raise ModelError(
                f"{self._path} holds embeddings of another model, which cannot be mixed with this registry's. "
                f"Import it into a new registry of {name}, or register its countries here from their photos."
            )

    def _shots(self, place: int) -> list[StoredShot]:
        shots = []
        with self._faults_named():
            for number, entry in enumerate(self.manifest.countries[place].shots):
                shots.append(StoredShot(entry.label, entry.subject, self._read(_member(place, number), MAX_SHOT_BYTES)))
                if shots[-1].digest != entry.digest:
                    raise ValueError("a shot does not match its digest")
        return shots

    def _read(self, name: str, max_bytes: int) -> bytes:
        member = self._zip.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED or member.file_size > max_bytes:
            raise ValueError(f"{name} is compressed or too large")
        return self._zip.read(member)

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        faults = (ValueError, TypeError, KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, SafetensorError)
        try:
            yield
        except (*faults, DataError, SupportError) as error:
            raise _not_an_export(self._path, error) from error


@contextmanager
def opened_archive(path: Path) -> Iterator[Archive]:
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
        raise _not_an_export(path, error) from error
    with archive:
        yield Archive(path, archive)


def _not_an_export(path: Path, error: Exception) -> RegistryError:
    return RegistryError(f"{path} is cut off, damaged or not a fewpad export: {str(error)[:300]}")


def _member(country: int, shot: int) -> str:
    return f"shots/{country}/{shot}.safetensors"


def _check_shot(shot: StoredShot, model: Model) -> None:
    """In a shape, None stands for any length."""
    features, is_encoded = shot.features, model.settings.head.kind == "graph"
    shapes: dict[str, tuple[int | None, ...]] = {
        names.TEXTURE: model.texture_prior.centre.shape,
        names.LAYOUT: (2, model.layout_projection.width),
        names.COLOUR: (2, 2 * COLOUR_GRID[0] * COLOUR_GRID[1]),
        **({names.CONDITION: (len(names.CONDITION_MEASURES),)} if names.CONDITION in features else {}),
        **{name: (1,) for name in features if name == names.FRAMED or name.startswith(names.MEASURE)},
        **({names.ENCODED: (None, len(model.texture_prior.centre))} if is_encoded else {names.TILE_ODDS: (None,)}),
    }
    if model.composite and REGIONS in features:
        shapes[REGIONS] = model.composite.settings.grid
    whole = [name for view in model.settings.views for name in getattr(view, "features", ())]
    if features.keys() & whole:
        shapes |= dict.fromkeys(whole, (None,)) | {name: prior.centre.shape for name, prior in model.priors.items()}
    if class_named(shot.label, is_stored=True) != shot.label or shapes.keys() != features.keys():
        raise ValueError("a shot has the wrong class or features")
    for name, values in features.items():
        fits = len(shapes[name]) == values.ndim and all(
            size == wanted if wanted else size > 0 for size, wanted in zip(values.shape, shapes[name], strict=True)
        )
        if not fits or not (np.abs(values) < MAX_VALUE).all():
            raise ValueError(f"a shot's {name} has the wrong shape or values")
    if not np.allclose(np.linalg.norm(features[names.LAYOUT], axis=1), 1, atol=0.01) and features[names.LAYOUT].any():
        raise ValueError("a shot's layout is not a unit vector")
    if not all(names.measures_of(features)[name] > 0 for name in ("length", "aspect")):
        raise ValueError("a shot's card has no size")
