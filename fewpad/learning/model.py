"""`FewShotModel`: fit on episodes, fit thresholds on held-out photos, export."""

import os
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.detector.heads import STAND_IN, Shots
from fewpad.detector.model import Model
from fewpad.detector.parts import StandIn
from fewpad.errors import ConfigError, ModelError
from fewpad.learning import legacy
from fewpad.learning.config import Config, FitSettings, validated
from fewpad.learning.encoders import BaseEncoder, PresetEncoder
from fewpad.learning.encoders.base import weights_digest
from fewpad.learning.heads import Head
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.parts import PartRecord, class_named, name_of
from fewpad.learning.saving.detector import detector_of
from fewpad.learning.saving.folder import MERGED_FOLDER, read_weights, require_ours, write_network
from fewpad.learning.saving.model_card import model_card, terms_of
from fewpad.learning.training.holdout import Data, Holdout, hold_out, photos_of
from fewpad.learning.training.loop import Loop
from fewpad.learning.training.progress import Progress, Validation
from fewpad.learning.training.validation import Split
from fewpad.loading import folder_of, load_model


class FewShotModel(FewShotNetwork):
    """From an episode's shots and queries to the queries' logits. `progress` holds the last training's history."""

    def __init__(self, encoder: BaseEncoder, head: Head) -> None:
        super().__init__(encoder, head)
        self.fitted_photos, self.progress = encoder.fitted_photos, Progress()
        self.holdout: Holdout | None = None  # of the last `fit`
        self._detector: Model | None = None
        self._exported_identity = ""  # of the weights that `_detector` was made from

    def fit(
        self,
        episodes: Data,
        validation: Sequence[LabelledPhoto] | Split | None = None,
        *,
        held_out: float = 0.2,
        out: str | os.PathLike[str] | None = None,
        on_validation: Callable[[Validation], None] | None = None,
        **settings: Any,
    ) -> Self:
        """Train on each episode once, or for `rounds` of `steps` if that is given. Call it again to train further.

        Args:
            episodes: A head that does not train on episodes takes their photos in batches, or just a list of photos.
            validation: Photos of other subjects or countries. It stops early by them, and fits its thresholds on them.
            held_out: Without `validation`, the share of the countries that is kept from training, for the thresholds.
                With fewer than five countries it is a share of the subjects.
            out: A folder for TensorBoard's logs and a checkpoint, from which the same call resumes.
            settings: Any key of a config's `training` and `augmentation`, and `every`, `select_by` and `patience`.
        """
        if not 0 <= held_out < 1:
            raise ConfigError(f"fit: held_out is a share from 0 to below 1, not {held_out}.")
        photos, sampler, split = photos_of(episodes), episodes if isinstance(episodes, EpisodeSampler) else None, None
        if validation is not None:
            shots = sampler.shots if sampler else 4
            split = validation if isinstance(validation, Split) else Split.held_out(photos, validation, shots)
            holdout = Holdout.of(photos, split.beyond(photos), sampler)
        elif (unseen := list(self.encoder.cross_fitted)) and set(unseen).issuperset(photos):
            holdout = Holdout(unseen, unseen, "domains" if len(by_country(unseen)) > 1 else "subjects", sampler)
        else:
            episodes, holdout = hold_out(episodes, 0 if self.why_no_registry else held_out)
        loop = Loop(
            self, episodes, validated(FitSettings, settings, "fit"), None if out is None else Path(out).expanduser()
        )
        self.holdout, self.fitted_photos = holdout, self.fitted_photos.plus(holdout.photos)
        self.stand_in = None
        self.progress = loop.run(split, on_validation)
        return self

    def log_odds(self, shots: Shots, queries: Sequence[Floats]) -> Floats:
        """Each embedded query's log-odds of bona fide, as a check computes them. `shots` holds embeddings by class."""
        lacks_a_side = len({label == BONA_FIDE for label, rows in shots.items() if rows}) < 2
        needs_both_sides = self.head.needs_shots and self.head.reads_support
        if lacks_a_side and needs_both_sides and not self.stand_in and self.has_detector:
            self.detector()  # fits the stand-ins for the missing shots
        return super().log_odds(shots, queries)

    def save(
        self, folder: str | os.PathLike[str], photos: Sequence[LabelledPhoto] = (), *, for_registry: bool = True
    ) -> None:
        """Write a model folder, for `load` and for `fewpad.Registry(path, model=folder)`. It holds no pickle.

        Args:
            photos: Labelled photos that training has not seen, for the thresholds. Default: those that `fit` held out.
            for_registry: If false, only the weights are written, for `load` and benchmarks.
        """
        require_ours(path := Path(folder).expanduser())
        write_network(self, path, self.fitted_photos, self.progress)
        if for_registry or self.why_no_registry:
            self.publish(path, photos)
        if for_registry and (cause := self.why_no_registry):
            message = f"No registry can run the model in {folder}: {cause}."
            if self.is_transductive:
                raise ModelError(f"{message} Its weights are saved. To save only those, pass for_registry=False.")
            warnings.warn(message, stacklevel=2)

    def publish(self, folder: Path, photos: Sequence[LabelledPhoto] = ()) -> None:
        """The second half of `save`: fit the thresholds, and write the files that a registry reads."""
        if not self.why_no_registry:
            detector = self.detector(photos)
            self.fitted_photos.write(folder)
            detector.save(folder)
        elif not (folder / MERGED_FOLDER).exists():
            self.encoder.save_merged(folder / MERGED_FOLDER, self.head)

    def detector(self, photos: Sequence[LabelledPhoto] = ()) -> Model:
        """The model as a registry runs it. It is made anew if the weights have changed, or `photos` are given."""
        if photos:
            self.holdout = Holdout(photos, photos, None if self.fitted_photos.has_seen(photos) else "domains")
            self.fitted_photos = self.fitted_photos.plus(photos)
        elif self._detector and self._exported_identity == self.identity:
            return self._detector
        if not (self.holdout and has_both_sides(self.holdout.photos)):
            raise ModelError("A model that `fit` has not trained needs labelled photos: save(folder, photos).")
        detector = detector_of(self, self.holdout, self._detector)
        detector = replace(
            detector, settings=detector.settings.model_copy(update={"fitted_on": self.fitted_photos.fitted_on})
        )
        terms = terms_of(self.encoder.source.card if self.encoder.source else "")
        self._adopt(replace(detector, card=model_card(detector, self.description, terms)))
        return self.detector()

    @property
    def has_detector(self) -> bool:
        return bool(self.holdout or self._exported_identity == self.identity) and not self.why_no_registry

    @property
    def identity(self) -> str:
        """Changes with its parts' arguments and with its weights."""
        parts = PartRecord.of(self.encoder, "encoders"), PartRecord.of(self.head, "heads")
        return f"{parts} {weights_digest(self, None)}"

    @property
    def description(self) -> str:
        """For its model card."""
        head, steps = name_of(type(self.head), "heads"), self.progress.step
        return f"{self.encoder.description} The head is `{head}`, last trained for {steps:,} steps."

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str],
        *,
        backbone: nn.Module | None = None,
        head: Head | None = None,
        allow: Collection[type[Any] | str] = (),
    ) -> Self:
        """A preset by name, a model folder or a Hub id. No code that it names is imported unless you allow it.

        Args:
            backbone: A new module like your own that the encoder was made of. It gets the saved weights.
            head: Likewise for your own head.
            allow: Or else its class or `module:Class`, to be built with the saved arguments.
        """
        folder, detector = folder_of(source), None
        with suppress(ModelError):  # no registry can run it, or `save` will make it anew
            detector = load_model(source)
        if detector and (parts := legacy.parts_of_format_4(detector)):
            model = cls(*parts)
            model.fitted_photos = FittedPhotos.read(folder, detector.settings.fitted_on)
        else:
            record = legacy.network_record(folder)
            given: dict[str, Any] = {} if backbone is None else {"backbone": backbone}
            try:
                if record.encoder.name == name_of(PresetEncoder, "encoders"):
                    given["model"] = detector or folder / MERGED_FOLDER
                with torch.no_grad():
                    encoder = record.encoder.built("encoders", given, allow)
                    model = cls(encoder, record.head.built("heads", {}, allow) if head is None else head)
            except (ModelError, ConfigError, TypeError) as error:
                raise ModelError(f"Cannot load {source}: {str(error).rstrip('.')}.") from error
            read_weights(model, folder)
            model.fitted_photos, model.progress = FittedPhotos.read(folder, record.fitted_on), record.progress
        model.encoder.fitted_photos = model.fitted_photos
        if detector:
            model._adopt(detector)
        return model

    @classmethod
    def from_config(cls, config: Config, classes: int = 2) -> Self:
        """Untrained, and seeded by the config. `classes` is for a head with a unit for each."""
        torch.manual_seed(config.training.seed)
        (encoder, encoder_arguments), (head, arguments) = config.parts(classes)
        return cls(class_named(encoder, "encoders")(**encoder_arguments), class_named(head, "heads")(**arguments))

    def _adopt(self, detector: Model) -> None:
        self._detector, self._exported_identity = detector, self.identity
        self.stand_in = detector.weights.part(StandIn, STAND_IN) if f"{STAND_IN}.bona_fide" in detector.arrays else None
