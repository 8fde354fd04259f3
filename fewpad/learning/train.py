"""`fewpad train`: from a config and labelled photos to a model folder."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from fewpad.data.collection import read_collection, require_countries, without
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides, in_class_order, listing_digest, thinned
from fewpad.data.splits import split_subjects
from fewpad.detector.model import NETWORK_FILE, RUN_FILE
from fewpad.errors import ConfigError, DataError, ModelError
from fewpad.learning.config import Config
from fewpad.learning.config_files import changed
from fewpad.learning.model import FewShotModel
from fewpad.learning.saving.folder import MERGED_FOLDER, write_network
from fewpad.learning.saving.runs import Run
from fewpad.learning.training import checkpoints
from fewpad.learning.training.holdout import Holdout
from fewpad.learning.training.loop import accelerator_for
from fewpad.learning.training.progress import Validation
from fewpad.learning.training.validation import Photos, Split
from fewpad.loading import load_model

LOCK_FILE = ".lock"


def train(config: Config, out: str | os.PathLike[str], photos: Photos | None = None) -> FewShotModel:
    """Train, resume the run in `out`, or extend it by more rounds, and leave a model there.

    `photos` stand in for the config's data.
    """
    folder, photos = Path(out).expanduser(), training_photos(config, photos)
    train_weights(config, folder, photos)
    model = trained_in(folder, config)
    if accelerator_for(config.training).is_main_process:
        with alone_in(folder):
            publish(model, folder, photos, config)
    return model


def trained_in(folder: Path, config: Config) -> FewShotModel:
    return FewShotModel.load(folder, allow=(config.head.name, config.backbone.name)).accelerated()


def publish(model: FewShotModel, folder: Path, photos: Photos, config: Config) -> None:
    """Fit the thresholds and write a registry's files, unless they are there or the photos lack a side."""
    try:
        load_model(folder)
    except ModelError:
        if has_both_sides(photos):
            training, split = split_for(photos, config) if config.training.rounds else ([], None)
            episodes = _episodes(training, config) if training and model.head.is_episodic else None
            model.holdout = Holdout.of(training, split.beyond(training) if split else photos, episodes)
            model.fitted_photos = model.fitted_photos.plus(photos)
            model.publish(folder)


def training_photos(config: Config, given: Photos | None = None) -> list[LabelledPhoto]:
    if given is not None:
        return [replace(photo, cropped=photo.cropped or config.data.cropped) for photo in given]
    if not config.data.paths:
        raise ConfigError("There is no data: give --data, or data.paths in the config.")
    photos = read_collection(*config.data.paths, cropped=config.data.cropped)
    return thinned(without(photos, config.data.leave_out), config.data.most_per_class)


def report(result: Validation) -> None:
    figures = f"training loss {result.training_loss:.3f}; validation loss {result.loss:.3f}, EER {result.eer:.1%}"
    tqdm.write(f"Round {result.round}: {figures}", file=sys.stderr)


def train_weights(
    config: Config, out: Path, photos: Photos, on_validation: Callable[[Validation], None] = report
) -> Run:
    """The part of `train` that the trials of a search need too."""
    config.require_installed()
    accelerator, fitted = accelerator_for(config.training), photos if config.training.rounds else []
    fitted_photos, classes = _of_backbone(config).plus(fitted), in_class_order(photo.label for photo in photos)
    run = Run(
        config=config.portable(), classes=classes, fitted_on=fitted_photos.fitted_on, listing=listing_digest(photos)
    )
    with accelerator.main_process_first():
        earlier = _earlier_run(run, out)
        if earlier and earlier.progress and earlier.config == run.config:
            return earlier
        split = split_for(photos, config) if fitted else None
        is_extended = bool(earlier and earlier.progress)
        model = trained_in(out, config) if is_extended else FewShotModel.from_config(config, len(classes))
        data = split and (_episodes(split[0], config) if model.head.is_episodic else split[0])
    model.fitted_photos = fitted_photos
    with alone_in(out) if accelerator.is_main_process else nullcontext():
        if accelerator.is_main_process:
            if is_extended:  # from the weights that it kept, with a new optimiser
                checkpoints.save_checkpoint(out, {"network": model.learned(), "best": model.learned()}, model.progress)
            run.write(out / RUN_FILE)
        if split and data:
            model.fit(data, split[1], out=out, on_validation=on_validation, **config.fit_settings())
        run.progress = model.progress
        if accelerator.is_main_process:
            write_network(model, out, model.fitted_photos, model.progress)
            run.write(out / RUN_FILE)
            (out / checkpoints.FILE_NAME).unlink(missing_ok=True)
    accelerator.wait_for_everyone()
    return run


def split_for(photos: Photos, config: Config) -> tuple[list[LabelledPhoto], Split]:
    settings = config.validation
    require_countries(settings.countries, photos)
    if settings.countries:
        training, held = without(photos, settings.countries), [p for p in photos if p.country in settings.countries]
    else:
        training, held = split_subjects(photos, settings.share, seed=0)
    return training, Split.held_out(training, held, config.episodes.shots, settings.most_per_class)


def _episodes(photos: Sequence[LabelledPhoto], config: Config) -> EpisodeSampler:
    one_sided = [country for country, group in by_country(photos).items() if not has_both_sides(group)]
    if not (usable := without(photos, one_sided)):
        raise DataError("Episodes need a country with both bona fide photos and attacks.")
    if one_sided:
        warnings.warn(f"No episodes come from {', '.join(one_sided)}: a side is missing.", stacklevel=2)
    return EpisodeSampler(usable, **dict(config.episodes), seed=config.training.seed)


def _of_backbone(config: Config) -> FittedPhotos:
    """The photos that the backbone has seen: if it comes from an earlier run's `merged` folder, that run's."""
    backbone = Path(config.backbone.name)
    is_tuned = backbone.name == MERGED_FOLDER and (backbone.parent / RUN_FILE).exists()
    return FittedPhotos.read(backbone.parent, Run.load(backbone.parent).fitted_on) if is_tuned else FittedPhotos()


def _earlier_run(run: Run, out: Path) -> Run | None:
    if not (out / RUN_FILE).exists():
        if out.is_file() or any(out.glob("[!.]*")):
            raise ConfigError(f"{out} exists and holds no training run. Choose another folder.")
        return None
    earlier = Run.load(out)
    rounds, patience = earlier.config.training.rounds, earlier.config.validation.patience
    longer = {
        "training.rounds": rounds and max(rounds, run.config.training.rounds),
        "validation.patience": max(patience, run.config.validation.patience),
    }
    has_no_adapters = (out / MERGED_FOLDER).exists() and not (out / NETWORK_FILE).exists()
    if changed(earlier.config, {} if has_no_adapters else longer) != run.config:
        raise ConfigError(f"{out} holds a run with another config. Choose another folder, or delete it.")
    if earlier.listing != run.listing:
        raise ConfigError(f"{out} holds a run with other photos. Choose another folder, or delete it.")
    return earlier


@contextmanager
def alone_in(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK_FILE, timeout=0):
            yield
    except Timeout:
        raise ConfigError(f"Another process is training in {out}.") from None
