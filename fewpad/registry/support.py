"""A support set as the user gives it: read it, embed it, and say what is wrong with it."""

import os
import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from fewpad.classes import BONA_FIDE, SPECIMEN, class_named
from fewpad.data.folders import files_under, read_country
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.model import Model
from fewpad.errors import DataError, SupportError, SupportWarning
from fewpad.imaging.decode import ImageSource, name_of, read_source
from fewpad.inputs.sources import is_collection
from fewpad.progress import tracked
from fewpad.storage.shots import MAX_SHOTS
from fewpad.storage.store import normal_name, valid_name
from fewpad.storage.twins import photo_key

AnyImage = ImageSource | Embedding
Images = Iterable[AnyImage] | AnyImage
SupportImages = Mapping[str, Images | Mapping[str, Images]] | Images
Classes = dict[str, list[tuple[AnyImage, str | None]]]  # each image with its subject
OnRemarks = Callable[[list[str]], object] | None  # gets the remarks in place of a warning


def each_image(images: Images) -> Iterator[AnyImage]:
    """One image, the files of one folder, or the items of a collection."""
    if isinstance(images, str | os.PathLike):
        yield from files_under(Path(images), keep_unreadable=True) if os.path.isdir(images) else [images]
    else:
        yield from images if is_collection(images) else [images]  # type: ignore[misc]


def kept_images(images: Images) -> Iterator[AnyImage]:
    """Like `each_image`, but safe to keep. A generator's items are copied, since it may reuse one buffer."""
    for image in each_image(images):
        is_lasting = isinstance(images, list | tuple) or isinstance(image, str | os.PathLike | bytes | Embedding)
        yield image if is_lasting else deepcopy(read_source(image))  # type: ignore[arg-type]


def normal_names(countries: Iterable[str] | None) -> list[str] | None:
    listed = [countries] if isinstance(countries, str) else countries
    return None if listed is None else [normal_name(name) for name in listed]


def country_name(name: str | None, support_images: SupportImages) -> str:
    if name is None:
        if not isinstance(support_images, str | os.PathLike):
            raise SupportError("Give the country a name: only a support folder brings its own.")
        name = Path(os.path.abspath(support_images)).name
    return valid_name(name)


def images_by_class(support_images: SupportImages, subject: str | None = None) -> Classes:
    """`subject` is for the images that are in no subject's folder or mapping."""
    classes: Classes = defaultdict(list)
    try:
        if isinstance(support_images, str | os.PathLike):
            folder = Path(support_images).expanduser()
            for photo in read_country(folder):
                has_folder = len(photo.path.relative_to(folder).parts) > 2
                classes[photo.label].append((photo.path, photo.subject if has_folder else subject))
        else:
            mapping = support_images if isinstance(support_images, Mapping) else {BONA_FIDE: support_images}
            for key, images in mapping.items():
                for owner, given in images.items() if isinstance(images, Mapping) else [("", images)]:
                    named = "" if owner is None else str(owner)
                    classes[class_named(str(key))] += [
                        (image, named or _subfolder(image, given) or subject) for image in kept_images(given)
                    ]
    except DataError as error:
        raise SupportError(str(error)) from error
    return {label: images for label, images in sorted(classes.items()) if images}


def _subfolder(image: AnyImage, given: Images) -> str | None:
    """The subject's folder, if a class was given as a folder that has them."""
    if not (isinstance(image, Path) and isinstance(given, str | os.PathLike)):
        return None
    parts = image.relative_to(given).parts
    return parts[0] if len(parts) > 1 else None


def whole_support(support_images: SupportImages) -> Classes:
    """Like `images_by_class`, but it raises unless the images are enough to register a country."""
    classes = images_by_class(support_images)
    if not classes.keys() & {BONA_FIDE, SPECIMEN}:
        place = f"{name_of(support_images)}: " if isinstance(support_images, str | os.PathLike) else ""
        found = ", ".join(classes) or "no photos"
        raise SupportError(f"{place}a support set needs 'bona_fide' photos or a 'specimen', and this one has {found}.")
    require_within_limit(sum(map(len, classes.values())))
    return classes


def require_within_limit(count: int) -> None:
    if count > MAX_SHOTS:
        raise SupportError(f"The support set has {count} photos, past the limit of {MAX_SHOTS}. Four a class will do.")


def embedded_classes(model: Model, classes: Classes, *, cropped: bool) -> dict[str, list[Embedding]]:
    embedded = defaultdict(list)
    labelled = [(label, *image) for label, images in classes.items() for image in images]
    for label, image, subject in tracked(labelled, "Reading the photos"):
        embedding = embed(model, image, cropped=cropped, is_specimen=label == SPECIMEN)
        embedded[label].append(embedding if subject is None else replace(embedding, subject=subject))
    return dict(embedded)


def usable_shots(classes: Mapping[str, list[Embedding]]) -> tuple[dict[str, list[Embedding]], list[str]]:
    """Drop repeats and photos with no card. Returns the remaining shots, and remarks on the photos."""
    shots: dict[str, list[Embedding]] = defaultdict(list)
    remarks = []
    seen: dict[bytes, tuple[str, int]] = {}
    for label, shot in ((label, shot) for label, embeddings in classes.items() for shot in embeddings):
        if shot.quad is None:
            remarks.append(f"{shot.name}: left out, since no card was found in it.")
        elif (key := photo_key(shot.features)) in seen:
            twins_label, place = seen[key]
            twin = shots[twins_label][place]
            if twins_label != label:
                raise SupportError(
                    f"{twin.name} ({twins_label}) and {shot.name} ({label}) are one photo in two classes."
                )
            note = ", which takes its id" if shot.subject and not twin.subject else ""
            shots[label][place] = replace(twin, subject=twin.subject or shot.subject)
            remarks.append(f"{shot.name}: left out, since it repeats {twin.name}{note}.")
        else:
            seen[key] = label, len(shots[label])
            shots[label].append(shot)
            if shot.flaws and label != SPECIMEN:
                remarks.append(f"{shot.name}: a poor photo ({', '.join(shot.flaws)}). {' '.join(shot.flaws.values())}")
    if not shots.keys() & {BONA_FIDE, SPECIMEN}:
        advice = "No bona fide photo shows a card. If each image is just the card, pass cropped=True (--cropped)."
        raise SupportError("\n".join([advice, *remarks]))
    return dict(shots), remarks


def report(heading: str, remarks: list[str], on_remarks: OnRemarks) -> None:
    """Pass the remarks to `on_remarks`, or else warn. The warning points at the first caller outside fewpad."""
    if on_remarks:
        on_remarks(remarks)
    elif remarks:
        callers = (frame.f_globals.get("__package__") or "" for frame, _ in traceback.walk_stack(sys._getframe()))
        depth = len(list(takewhile(lambda package: package.partition(".")[0] == "fewpad", callers)))
        warnings.warn("\n  ".join([heading, *remarks]), SupportWarning, stacklevel=depth + 1)
