"""The main job on the default registry: `FEWPAD_REGISTRY`, or else a folder in the user's data directory."""

import os
from pathlib import Path

from numpy.typing import ArrayLike

from fewpad.loading import load_model
from fewpad.locations import AnyLocation, registry_location
from fewpad.registry.editing import document_fields
from fewpad.registry.registry import Registry
from fewpad.registry.request import Claim
from fewpad.registry.state import preset_name
from fewpad.registry.support import (
    AnyImage,
    Images,
    SupportImages,
    country_name,
    embedded_classes,
    normal_names,
    whole_support,
)
from fewpad.registry.vetting import vetted
from fewpad.results import Country, DocumentVerdict, Verdict
from fewpad.storage.archive import opened_archive
from fewpad.storage.store import create_store


def register_country(
    support_images: SupportImages,
    name: str | None = None,
    *,
    cropped: bool = False,
    replace: bool = False,
    force: bool = False,
    document: str | None = None,
    side: str | None = None,
    model: str | os.PathLike[str] | None = None,
    registry: AnyLocation | None = None,
) -> Country:
    """See `Registry.register_country`. `model` matters only to the first call, which creates the registry."""
    name = country_name(name, support_images)
    document_fields(document, side)
    if not Registry.exists(registry):  # a failed first call must not leave a registry, and with it a choice of model
        first_model = load_model("default" if model is None else model)
        support_images = embedded_classes(first_model, whole_support(support_images), cropped=cropped)
        vetted(first_model, support_images, force=force)
    with Registry(registry, model) as opened:
        return opened.register_country(
            support_images, name, cropped=cropped, replace=replace, force=force, document=document, side=side
        )


def import_countries(
    file: Path, countries: list[str] | None, *, replace: bool, model: str | None, registry: AnyLocation | None
) -> list[Country]:
    """Like `Registry.import_countries`, but a missing registry is created, by default with the export's model."""
    if not Registry.exists(registry):  # a file that is refused must not leave a registry behind
        with opened_archive(file.expanduser()) as archive:
            if model is None and archive.model:
                preset, first_model = archive.preset, archive.model
            else:
                preset = preset_name(source := model or "default")
                first_model = archive.model_for(preset, load_model(source))
            archive.checked(first_model, normal_names(countries))
        create_store(registry_location(registry), preset, first_model)
    with Registry(registry, model) as opened:
        return opened.import_countries(file, countries, replace=replace)


def check(
    image: AnyImage,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    quad: ArrayLike | None = None,
    case: str | None = None,
    subject: str | None = None,
    registry: str | os.PathLike[str] | None = None,
) -> Verdict:
    """See `Registry.check`."""
    with Registry(registry, create=False) as opened:
        return opened.check(
            image, country=country, cropped=cropped, verify_type=verify_type, quad=quad, case=case, subject=subject
        )


def check_frames(
    images: Images,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    case: str | None = None,
    subject: str | None = None,
    registry: str | os.PathLike[str] | None = None,
) -> Verdict:
    """See `Registry.check_frames`."""
    with Registry(registry, create=False) as opened:
        return opened.check_frames(
            images, country=country, cropped=cropped, verify_type=verify_type, case=case, subject=subject
        )


def check_document(
    images: Images,
    *,
    country: Claim = None,
    cropped: bool = False,
    case: str | None = None,
    subject: str | None = None,
    registry: str | os.PathLike[str] | None = None,
) -> DocumentVerdict:
    """See `Registry.check_document`."""
    with Registry(registry, create=False) as opened:
        return opened.check_document(images, country=country, cropped=cropped, case=case, subject=subject)
