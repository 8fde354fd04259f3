"""From a network in torch to the detector that a registry runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, in_class_order, thinned
from fewpad.detector.features import LAYOUT, TEXTURE
from fewpad.detector.model import HEAD_FILE, STAND_IN, Model, arrays_of
from fewpad.detector.parts import StandIn
from fewpad.detector.settings import GraphSettings, Settings
from fewpad.detector.views import EncodedView
from fewpad.learning.encoders.base import PixelEncoder
from fewpad.learning.parts import name_of
from fewpad.learning.presets.model_card import OWN_TERMS, model_card
from fewpad.learning.presets.priors import fit_prior
from fewpad.learning.presets.samples import TAKES, Sample
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.learning.saving.graphs import head_graph
from fewpad.learning.training.validation import Split, validation_odds

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel

MAX_PER_CLASS = 50  # photos of each country


def detector_of(model: "FewShotModel", photos: Sequence[LabelledPhoto]) -> Model:
    """The photos give the scale of its scores, the species' directions, and stand-ins for missing shots."""
    encoder, name, preset = model.encoder, name_of(type(model.head), "heads"), Model.load("fast")
    assert isinstance(encoder, PixelEncoder)
    graphs = encoder.files() | {HEAD_FILE: head_graph(model.head, encoder.width)}
    chosen, species = thinned(photos, MAX_PER_CLASS), in_class_order(photo.label for photo in photos)[1:]
    split, rows = Split.of(chosen, chosen), dict(zip(chosen, model.embed(chosen), strict=True))
    variances = [np.var(side) for sides in validation_odds(model, split, rows) for side in sides]
    head = GraphSettings(name=name, deviation=float(np.sqrt(np.mean(variances))) + 1e-3)
    samples = [Sample(photo, TAKES[0], {TEXTURE: own.mean(axis=0)}) for photo, own in rows.items()]
    real, fake = (
        np.mean([sample.features[TEXTURE] for sample in samples if (sample.label == BONA_FIDE) == side], axis=0)
        for side in (True, False)
    )
    settings = Settings(
        name=name,
        fitted_on=model.fitted_photos.plus(photos).fitted_on,
        species=species,
        views=(EncodedView(view=encoder.view),),
        head=head,
        layout=preset.settings.layout,
        finder_backbone=preset.settings.finder_backbone,
    )
    parts = {
        LAYOUT: preset.layout_projection,  # fitted on drawn cards alone
        TEXTURE: fit_prior(samples, TEXTURE, species),
        STAND_IN: StandIn(real, fake - real),
    }
    detector = with_shipped_parts(Model(settings, arrays_of(parts), graphs))
    progress = model.progress
    training = (
        f"Its network is `{Path(encoder.config.name).name}` ({encoder.config.training}) under the head `{name}`, last "
        f"trained for {progress.step:,} steps on {progress.views:,} views in {progress.seconds / 60:.0f} minutes. "
        "The backbone's licence covers it too."
    )
    return replace(detector, card=model_card(detector, OWN_TERMS, training))
