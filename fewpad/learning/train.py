"""`fewpad train`: from a config and labelled photos to a model folder."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors.torch import save_file
from tqdm import tqdm

from fewpad.data.collection import read_collection, without
from fewpad.data.photos import LabelledPhoto, counts_of, in_class_order, listing_digest, thinned
from fewpad.data.provenance import record_photos
from fewpad.detector.model import RUN_FILE
from fewpad.errors import ConfigError
from fewpad.files import drafted
from fewpad.learning import checkpoints
from fewpad.learning.batches import batches_for
from fewpad.learning.config import Config
from fewpad.learning.loop import Loop, accelerator_for
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.photo_reader import finder_for, readers
from fewpad.learning.publishing import publish
from fewpad.learning.runs import MERGED_FOLDER, NETWORK_FILE, Progress, Run, Validation, portable
from fewpad.learning.validation import Split, validate

LOCK_FILE = ".lock"


def train(config: Config, out: Path, photos: Sequence[LabelledPhoto] | None = None) -> Run:
    """Train, or go on with the run in `out`, and leave a model there. `photos` stand in for the config's data."""
    photos = training_photos(config) if photos is None else photos
    run = train_weights(config, out, photos)
    if accelerator_for(config).is_main_process:
        with _alone_in(out):
            publish(run, out, photos, finder_for(config.data.cropped))
    return run


def training_photos(config: Config) -> list[LabelledPhoto]:
    if not config.data.paths:
        raise ConfigError("There is no data: give --data, or data.paths in the config.")
    return thinned(without(read_collection(*config.data.paths), config.data.leave_out), config.data.most_per_class)


def report(result: Validation) -> None:
    figures = f"training loss {result.training_loss:.3f}; validation loss {result.loss:.3f}, EER {result.eer:.1%}"
    tqdm.write(f"Round {result.round}: {figures}", file=sys.stderr)


def train_weights(
    config: Config, out: Path, photos: Sequence[LabelledPhoto], on_validation: Callable[[Validation], None] = report
) -> Run:
    """The part of `train` that benchmarks and trials need too."""
    config.require_installed()
    accelerator, finder = accelerator_for(config), finder_for(config.data.cropped)
    fitted = photos if config.training.rounds else []
    classes = in_class_order(photo.label for photo in photos)
    backbone = Path(config.backbone.name)  # a fine-tuned one has seen its own run's photos
    parent = backbone.parent if backbone.name == MERGED_FOLDER and (backbone.parent / RUN_FILE).exists() else None
    fitted_on = (Run.load(parent).fitted_on if parent else {}) | counts_of(fitted)
    run = Run(config=portable(config), classes=classes, fitted_on=fitted_on, listing=listing_digest(photos))
    with accelerator.main_process_first():
        if (earlier := _earlier_run(run, out)) and earlier.progress:
            return earlier
        split = Split.of(photos, config) if fitted else None
        network = FewShotNetwork(config, classes)
        batches = split and batches_for(network.head, split.training, config, finder, classes)
        for reader in readers(fitted, finder, "Reading"):  # a bad file is met now, not hours in
            reader.views(config.encoder_view)
    with _alone_in(out) if accelerator.is_main_process else nullcontext():
        if accelerator.is_main_process:
            run.save(out)
            record_photos(out, fitted, parent)
        weights, run.progress = network.learned(), Progress()
        if split and batches:
            loop = Loop(network, batches, accelerator, out)
            weights, run.progress = loop.run(lambda: validate(network, split, finder), on_validation)
        if accelerator.is_main_process:
            with drafted(out / NETWORK_FILE) as draft:
                save_file(weights, draft)
            run.save(out)
            (out / checkpoints.FILE_NAME).unlink(missing_ok=True)
    accelerator.wait_for_everyone()
    return run


def _earlier_run(run: Run, out: Path) -> Run | None:
    if not (out / RUN_FILE).exists():
        if out.exists() and (not out.is_dir() or any(not name.startswith(".") for name in os.listdir(out))):
            raise ConfigError(f"{out} exists and holds no training run. Choose another folder.")
        return None
    earlier = Run.load(out)
    if (earlier.config, earlier.listing) != (run.config, run.listing):
        difference = "other photos" if earlier.config == run.config else "another config"
        raise ConfigError(f"{out} holds a run with {difference}. Choose another folder, or delete it.")
    return earlier


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK_FILE, timeout=0):
            yield
    except Timeout:
        raise ConfigError(f"Another process is training in {out}.") from None
