"""From a trained network to a model that a registry can use, or else to a merged copy of its backbone."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, counts_of, thinned
from fewpad.data.provenance import record_photos
from fewpad.detector.features import TEXTURE
from fewpad.detector.model import SETTINGS_FILE, SHIPPED_FINDER, Model, Trained
from fewpad.detector.parts import StandIn
from fewpad.detector.settings import Settings, TrainedSettings
from fewpad.files import drafted
from fewpad.learning.backbones.pooled import PooledEncoder
from fewpad.learning.export import write_onnx
from fewpad.learning.heads import Head, log_odds
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.presets.estimators import Sample, fit_layout_projection, fit_prior
from fewpad.learning.presets.model_card import OWN_TERMS, model_card
from fewpad.learning.presets.recipes import FINDER_BACKBONE, LAYOUT_VIEW
from fewpad.learning.runs import MERGED_FOLDER, NETWORK_FILE, Run
from fewpad.learning.saved_network import load_network
from fewpad.learning.validation import Split, embedded, validation_odds

MOST_WEIGHTS = 240_000_000  # a registry keeps its model in one SQLite value, of at most 1 GB
PRIOR_PHOTOS_PER_CLASS = 50  # of each country


def publish(run: Run, out: Path, photos: Sequence[LabelledPhoto], finder: bytes | None) -> None:
    if (out / SETTINGS_FILE).exists() or (out / MERGED_FOLDER).exists():
        return
    network = load_network(out)
    if not isinstance(network.encoder, PooledEncoder):
        _merge(network, out)
    elif not network.head.needs_gradient and sum(w.numel() for w in network.parameters()) <= MOST_WEIGHTS:
        model = replace(_model(network, run, photos, finder), finder=SHIPPED_FINDER.read_bytes())
        record_photos(out, photos)
        replace(model, card=model_card(model, OWN_TERMS, how_trained(run))).save(out)


def how_trained(run: Run) -> str:
    backbone, progress = run.config.backbone, run.progress
    assert progress
    return (
        f"Its network is `{Path(backbone.name).name}` ({backbone.training}) under the head `{run.config.head.name}`, "
        f"trained for {progress.step:,} steps on {progress.views:,} views in {progress.seconds / 60:.0f} minutes. "
        "The backbone's licence covers it too."
    )


def _merge(network: FewShotNetwork, out: Path) -> None:
    """Only the merged model is kept, not the adapters."""
    if network.config.backbone.training == "frozen" and network.config.head.name != "label-tokens":
        return
    network.head.merge_into(network.encoder)
    draft = out / f".{MERGED_FOLDER}"
    shutil.rmtree(draft, ignore_errors=True)
    network.encoder.save_merged(draft)  # type: ignore[operator]
    draft.rename(out / MERGED_FOLDER)
    with drafted(out / NETWORK_FILE) as weights:
        save_file(network.learned(), weights)


def _model(network: FewShotNetwork, run: Run, photos: Sequence[LabelledPhoto], finder: bytes | None) -> Model:
    config, species = run.config, run.classes[1:]
    variances = [np.var(side) for sides in validation_odds(network, Split.of(photos, config), finder) for side in sides]
    settings = TrainedSettings(
        view=config.encoder_view, head=config.head.name, deviation=float(np.sqrt(np.mean(variances))) + 1e-3
    )
    chosen = thinned(photos, PRIOR_PHOTOS_PER_CLASS)
    means = np.stack([rows.mean(axis=0) for rows in embedded(network, chosen, finder)])
    samples = [Sample(photo.country, photo.label, {TEXTURE: mean}) for photo, mean in zip(chosen, means, strict=True)]
    is_real = np.array([photo.label == BONA_FIDE for photo in chosen])
    stand_in = StandIn(means[is_real].mean(axis=0), means[~is_real].mean(axis=0) - means[is_real].mean(axis=0))
    return Model(
        Settings(
            name=config.head.name,
            fitted_on=counts_of(photos),
            species=species,
            layout=LAYOUT_VIEW,
            finder_backbone=FINDER_BACKBONE,
            trained=settings,
        ),
        fit_layout_projection(LAYOUT_VIEW),
        fit_prior(samples, TEXTURE, species),
        trained=Trained(settings, *_graphs(network.cpu()), stand_in),
    )


class _Embedding(nn.Module):
    def __init__(self, encoder: PooledEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder.embed(pixels)


class _LogOdds(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        # The export would drop the inputs that a head ignores.
        return log_odds(self.head(support, membership, queries)) + 0 * (support.sum() + membership.sum())


def _graphs(network: FewShotNetwork) -> tuple[bytes, bytes]:
    assert isinstance(network.encoder, PooledEncoder)
    network.encoder.merge_adapters()
    side, width = network.config.view.side, network.encoder.width
    pixels = {"pixels": torch.zeros(2, side, side, 3, dtype=torch.uint8)}
    episode = {
        "support": torch.rand(6, width),
        "membership": torch.eye(3).repeat(2, 1),
        "queries": torch.rand(5, width),
    }
    with tempfile.TemporaryDirectory() as scratch:
        encoder, head = Path(scratch, "encoder.onnx"), Path(scratch, "head.onnx")
        write_onnx(_Embedding(network.encoder).eval(), pixels, [0], encoder)
        write_onnx(_LogOdds(network.head).eval(), episode, [0, 1], head)
        return encoder.read_bytes(), head.read_bytes()
