"""A preset as a `FewShotModel`'s encoder and head, and back again once the head has been trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fewpad.data.photos import LabelledPhoto, thinned
from fewpad.data.reading import PhotoReader
from fewpad.detector.adaptation import HeadWeights
from fewpad.detector.heads.prototypical import PATCH, Space
from fewpad.detector.model import Model, arrays_of
from fewpad.detector.settings import PrototypicalSettings
from fewpad.imaging.quality import Framing
from fewpad.learning.encoders.preset import PresetEncoder
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.presets.margins import fit_margins
from fewpad.learning.presets.model_card import model_card

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel

MAX_PER_CLASS = 50  # photos of each country
TERMS_HEADING = "## Terms\n\n"


def parts_of(model: Model, settings: PrototypicalSettings) -> tuple[PresetEncoder, AdaptivePrototypical]:
    widths = {name: Space.of(model, name != PATCH).widths for name in ("photo", PATCH) if getattr(settings, name)}
    head = AdaptivePrototypical(widths, settings.max_gain)
    for name in widths:
        head.set_weights(name, model.part(HeadWeights, f"head.{name}"))
    return PresetEncoder(model), head


def retrained(model: "FewShotModel", photos: Sequence[LabelledPhoto]) -> Model:
    """The photos move the margins of their own kinds, as far as their number warrants."""
    encoder, chosen = model.encoder, thinned(photos, MAX_PER_CLASS)
    assert isinstance(encoder, PresetEncoder)
    old, settings, weights = encoder.model, encoder.model.settings.head, {}
    assert isinstance(model.head, AdaptivePrototypical)
    assert isinstance(settings, PrototypicalSettings)
    rows = dict(zip(chosen, model.embed(chosen), strict=True))
    for name in model.head.widths:
        weights[f"head.{name}"] = model.head.learned(name)
        own = {photo: row for photo, row in rows.items() if model.head.branch_of(row.shape[1]) == name}
        kinds: dict[LabelledPhoto, Framing] = {
            photo: PATCH if name == PATCH else "crop" if PhotoReader(photo).card.is_crop else "frame" for photo in own
        }
        branch = getattr(settings, name)
        _, margins = fit_margins(model.head, own, kinds, branch.margins, deviation=branch.deviation)
        settings = settings.model_copy(update={name: branch.model_copy(update={"margins": margins})})
    changes = {"head": settings, "fitted_on": model.fitted_photos.plus(photos).fitted_on}
    new = replace(old, settings=old.settings.model_copy(update=changes), arrays=old.arrays | arrays_of(weights))
    training = f"Its priors are those of the model {old.fingerprint}, whose head was then trained on."
    return replace(new, card=model_card(new, old.card.partition(TERMS_HEADING)[2].strip(), training))
