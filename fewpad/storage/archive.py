"""Exports: a ZIP of `manifest.json`, the model's files and a safetensors file a shot. See `docs/formats.md`."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from safetensors import SafetensorError

from fewpad.calibration.record import StoredRecord
from fewpad.classes import class_named, is_attack
from fewpad.detector import features as names
from fewpad.detector.composite_networks import REGIONS
from fewpad.detector.model import Model
from fewpad.errors import DataError, ModelError, RegistryError, SupportError
from fewpad.files import drafted
from fewpad.imaging.measures import COLOUR_GRID
from fewpad.legacy.exports import upgraded_manifest
from fewpad.loading import load_model, model_from_files
from fewpad.storage.shots import MAX_SHOTS, StoredShot
from fewpad.storage.store import CountrySettings, Store, valid_name

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES, MAX_SHOT_BYTES, MAX_MODEL_FILE_BYTES = 200_000_000, 4_000_000, 1_000_000_000
MAX_VALUE = 1e6


class ShotEntry(StoredRecord):
    label: str
    subject: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None
    digest: str = Field(pattern="^[0-9a-f]{16}$")


class CountryEntry(StoredRecord):
    name: str
    shots: list[ShotEntry] = Field(min_length=1, max_length=MAX_SHOTS)
    settings: CountrySettings


class Manifest(StoredRecord):
    format_version: Literal[1, 2, 3]
    preset: str | None
    model: str  # its fingerprint
    model_files: list[str] = Field(max_length=32)
    countries: list[CountryEntry]


def write_archive(store: Store, chosen: Sequence[str] | None, path: Path) -> list[str]:
    """Within a reading transaction. Gives the names of the countries."""
    rows = store.countries() if chosen is None else [store.country(name) for name in dict.fromkeys(chosen)]
    entries, files = list[CountryEntry](), store.model().files()
    with drafted(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"model/{name}", content)
        for row in rows:
            contents = store.contents(row.id)
            shots = store.shots(contents.shots)
            for index, shot in enumerate(shots):
                archive.writestr(_member(len(entries), index), shot.content)
            listed = [ShotEntry(label=shot.label, subject=shot.subject, digest=shot.digest) for shot in shots]
            entries.append(CountryEntry(name=contents.name, shots=listed, settings=store.settings(contents.settings)))
        preset, fingerprint, _ = store.header()
        fields = {"preset": preset, "model": fingerprint, "model_files": list(files), "countries": entries}
        manifest = Manifest.model_validate({"format_version": FORMAT_VERSION, **fields})
        archive.writestr(MANIFEST, manifest.model_dump_json(by_alias=True))
    return [entry.name for entry in entries]


class Archive:
    """An export that is open for reading. All that is read is validated, and nothing is unpacked to disk.

    `model` embedded its shots. It is None only for an export of format 1 or 2 that a user's model made.
    """

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._zip = path, archive
        with self._faults_named():
            stated = json.loads(self._read(MANIFEST, MAX_MANIFEST_BYTES))
            if stated["format_version"] > FORMAT_VERSION:
                raise RegistryError(f"{path} was exported by a newer fewpad. Upgrade fewpad to import it.")
            is_old = stated["format_version"] < FORMAT_VERSION
            self.manifest = Manifest.model_validate(upgraded_manifest(stated) if is_old else stated)
            listed = [entry.name for entry in self.manifest.countries]
            if len(set(listed)) < len(listed) or any(valid_name(name) != name for name in listed):
                raise ValueError("its countries' names are not valid")
            if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
                raise ValueError("its members overlap")
            self.model: Model | None = None
            if not is_old:
                self.model = self._carried_model()
            elif self.manifest.preset:
                self.model = load_model(self.manifest.preset)

    @property
    def preset(self) -> str | None:
        """The preset's name without its edition: `fast` for `fast-1`."""
        return self.manifest.preset and self.manifest.preset.partition("-")[0]

    def model_for(self, preset: str | None, model: Model) -> Model:
        """The model for an empty registry to use: the export's if it is an edition of `preset`, or else `model`."""
        return self.model if self.model and preset and preset == self.preset else model

    def checked(self, model: Model, chosen: Sequence[str] | None) -> list[int]:
        """The chosen countries' indices in the manifest. It raises unless each of their shots fits the model."""
        self.require_model(model)
        listed = [entry.name for entry in self.manifest.countries]
        if absent := set(chosen or ()) - set(listed):
            raise RegistryError(f"{self._path} holds no country named {min(absent)!r}.")
        indices = [index for index, name in enumerate(listed) if chosen is None or name in chosen]
        for index in indices:
            shots = self.shots(index)
            with self._faults_named():
                if all(is_attack(shot.label) for shot in shots):
                    raise ValueError(f"{listed[index]} has no bona fide shot or specimen")
                for shot in shots:
                    _check_shot(shot, model)
        return indices

    def require_model(self, model: Model) -> None:
        if self.manifest.model != model.fingerprint:
            advice = "with `fewpad import`" if self.model else "of the model folder that made it"
            raise ModelError(
                f"{self._path} holds embeddings of another model, which cannot be mixed with this registry's. Import "
                f"it into a new registry {f'of {self.preset}' if self.preset else advice}, or register its countries "
                "here from their photos."
            )

    def shots(self, index: int) -> list[StoredShot]:
        shots = []
        with self._faults_named():
            for number, entry in enumerate(self.manifest.countries[index].shots):
                shots.append(StoredShot(entry.label, entry.subject, self._read(_member(index, number), MAX_SHOT_BYTES)))
                if shots[-1].digest != entry.digest:
                    raise ValueError("a shot does not match its digest")
        return shots

    def _carried_model(self) -> Model:
        files = {name: self._read(f"model/{name}", MAX_MODEL_FILE_BYTES) for name in self.manifest.model_files}
        if (model := model_from_files(files, str(self._path))).fingerprint != self.manifest.model:
            raise ValueError("it holds another model than its manifest names")
        return model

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
    """Raises unless the shot has just the features that the model makes. In a shape, None is any length."""
    features, is_encoded = shot.features, model.settings.scoring.needed_view == "encoder"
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
