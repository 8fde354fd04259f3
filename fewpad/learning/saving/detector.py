"""From a network in torch to the detector that a registry runs. Every model takes this one path, the presets too."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import in_class_order, thinned
from fewpad.detector.features import LAYOUT, TEXTURE
from fewpad.detector.heads import HEAD_FILE, STAND_IN
from fewpad.detector.model import ENCODER_FILE, Model
from fewpad.detector.parts import StandIn, arrays_of
from fewpad.detector.scoring import FittedScoring
from fewpad.errors import DataError
from fewpad.imaging.quality import FRAMINGS
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.parts import name_of
from fewpad.learning.presets.priors import whitening
from fewpad.learning.presets.samples import AS_TAKEN, Sample
from fewpad.learning.training.holdout import Holdout
from fewpad.learning.training.thresholds import Rows, Tables, fit_thresholds
from fewpad.loading import load_model

MAX_PER_CLASS = 120  # photos of each domain


def detector_of(network: FewShotNetwork, holdout: Holdout, earlier: Model | None) -> Model:
    """Fits the thresholds and the stand-ins, and exports both parts. `earlier` is the last detector of this network."""
    encoder, head = network.encoder.export(), network.head.export(network.encoder.width)
    held = set(holdout.held)
    photos = [
        p for side in (True, False) for p in thinned([p for p in holdout.photos if (p in held) == side], MAX_PER_CLASS)
    ]
    rows = dict(zip(photos, network.embed(photos), strict=True))
    network.stand_in = _stand_in(rows) if network.head.needs_shots else None
    kept = getattr(earlier.settings.scoring, "thresholds", {}) if earlier else {}
    thresholds = _for_each_framing(fit_thresholds(network, holdout, rows, kept), kept)

    # The type classifier, the card finder, the composite check and the policy are not the network's.
    source = network.encoder.source or load_model("fast")
    parts: dict[str, object] = {LAYOUT: source.layout_projection}
    if network.stand_in:
        parts[STAND_IN] = network.stand_in
    if network.encoder.source:
        name, species, main_species = (
            source.settings.name,
            source.settings.species,
            source.settings.scoring.main_species,
        )
    else:
        name, species = name_of(type(network.head), "heads"), in_class_order(photo.label for photo in photos)[1:]
        main_species = max(species, key=Counter(photo.label for photo in holdout.photos).__getitem__)
        samples = [Sample(photo, AS_TAKEN, {TEXTURE: views.mean(axis=0)}, False) for photo, views in rows.items()]
        parts[TEXTURE] = whitening(samples, TEXTURE, species)
    scoring = FittedScoring(
        main_species=main_species, encoding=encoder.encoding, head=head.settings, thresholds=thresholds
    )
    changes = {"name": name, "species": species, "views": encoder.views, "scoring": scoring}
    shared = {file: graph for file, graph in source.graphs.items() if file not in (ENCODER_FILE, HEAD_FILE)}
    return replace(
        source,
        settings=source.settings.model_copy(update=changes),
        arrays=encoder.arrays | head.arrays | arrays_of(parts),
        graphs=shared | encoder.graphs | head.graphs,
    )


def _stand_in(rows: Rows) -> StandIn:
    bona_fide, attack = (
        np.mean([views.mean(axis=0) for photo, views in rows.items() if (photo.label == BONA_FIDE) == side], axis=0)
        for side in (True, False)
    )
    return StandIn(bona_fide, attack - bona_fide)


def _for_each_framing(fitted: Tables, kept: Tables) -> Tables:
    """Fill in missing tables. Frames and crops share one. Patches score differently, so they keep an earlier one."""
    if not fitted:
        raise DataError("Thresholds need a country with bona fide photos and attacks, each of two subjects or more.")
    whole = fitted.get("crop") or fitted.get("frame")
    tables = {framing: fitted.get(framing) or (whole if framing != "patch" else None) for framing in FRAMINGS}
    return {framing: table or kept.get(framing) or whole or fitted["patch"] for framing, table in tables.items()}
