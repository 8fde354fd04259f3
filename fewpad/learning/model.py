"""An encoder and a head together, in torch."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto, has_both_sides, in_class_order
from fewpad.data.reading import PhotoReader
from fewpad.detector.model import Model, folder_of
from fewpad.errors import ConfigError, DataError, ModelError
from fewpad.imaging.views import MIN_WHOLE_SIDE
from fewpad.learning.config import Config, FitSettings, validated
from fewpad.learning.encoders.base import BaseEncoder, Views, weights_digest
from fewpad.learning.encoders.preset import PresetEncoder
from fewpad.learning.heads import Head, log_odds
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.parts import class_named, name_of
from fewpad.learning.presets.unfreezing import parts_of, retrained
from fewpad.learning.saving.detector import detector_of
from fewpad.learning.saving.folder import NetworkRecord, read_weights, require_ours, write_network
from fewpad.learning.saving.runs import MERGED_FOLDER, Progress, Validation
from fewpad.learning.training.loop import Loop
from fewpad.learning.training.validation import Split

ROWS_AT_ONCE = 256


class FewShotModel(nn.Module):
    """From an episode's shots and queries to the queries' logits. `progress` holds the last training's history."""

    def __init__(self, encoder: BaseEncoder, head: Head) -> None:
        super().__init__()
        if not isinstance(encoder, BaseEncoder) or not isinstance(head, Head):
            raise ConfigError(
                "A FewShotModel is made of two objects, as in FewShotModel(Encoder(network), Relation())."
            )
        self.encoder, self.head = encoder, head
        head.attach(encoder)
        self.fitted_photos, self.progress = FittedPhotos(), Progress()
        self._detectors: dict[str, Model] = {}  # the last one, by the model's identity then
        self.eval()

    def forward(self, support: Views, membership: Tensor, queries: Views, *, is_embedded: bool = False) -> Tensor:
        """`membership` has a row for each shot and a column for each class, with bona fide first."""
        views = torch.cat([support, queries]) if isinstance(support, Tensor) else [*support, *queries]  # type: ignore[list-item]
        rows = views if isinstance(views, Tensor) and (is_embedded or self.head.holds_encoder) else self.encoder(views)
        with torch.autocast(rows.device.type, enabled=False):  # distances need every digit
            return self._logits(rows[: len(support)], membership, rows[len(support) :])

    def _logits(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        is_patch = self._is_preset and queries.shape[1] != self.encoder.width
        # Layers are made for one width. The preset's own head has a branch for patches.
        if is_patch and not isinstance(self.head, AdaptivePrototypical) and list(self.head.parameters()):
            raise DataError(
                f"On a preset's encoder this head takes whole photos, not patches under {MIN_WHOLE_SIDE} px. "
                "For patches, use an Encoder, or the preset's own head."
            )
        return self.head(support, membership, queries)

    def fit(
        self,
        episodes: EpisodeSampler | Sequence[LabelledPhoto],
        validation: Sequence[LabelledPhoto] | Split | None = None,
        *,
        out: str | os.PathLike[str] | None = None,
        on_validation: Callable[[Validation], None] | None = None,
        **settings: Any,
    ) -> Self:
        """Train on each episode once, or for `rounds` of `steps` if that is given. Call it again to train on.

        Args:
            episodes: A head that does not train on episodes takes their photos in batches, or just a list of photos.
            validation: Photos of other subjects or countries, on which it stops early and keeps its best round.
            out: A folder for TensorBoard's logs and a checkpoint, from which the same call goes on.
            settings: Any key of a config's `training` and `augmentation`, and `every`, `select_by` and `patience`.
        """
        photos, shots = (episodes.photos, episodes.shots) if isinstance(episodes, EpisodeSampler) else (episodes, 4)
        split = (
            validation
            if validation is None or isinstance(validation, Split)
            else Split.held_out(photos, validation, shots)
        )
        folder = None if out is None else Path(out).expanduser()
        loop = Loop(self, episodes, validated(FitSettings, settings, "fit"), folder)
        self.fitted_photos = self.fitted_photos.plus([*photos, *(split.shots + split.queries if split else ())])
        self.progress = loop.run(split, on_validation)
        return self

    def embed(self, photos: Iterable[LabelledPhoto | NDArray[Any]]) -> list[Floats]:
        """For each photo, or array of views, a row for each view. A frozen backbone's are cached on disk."""
        is_kept = self.encoder.identity and self.encoder.is_frozen and not self.head.holds_encoder
        key = f"{self.encoder.identity} {weights_digest(self.encoder)}" if is_kept else None

        def rows_of(photo: LabelledPhoto | NDArray[Any]) -> Floats:
            if not isinstance(photo, LabelledPhoto):
                views = torch.tensor(photo, device=self.device)
                return (views if self.head.holds_encoder else self.encoder(views)).cpu().numpy()
            if key:
                return PhotoReader(photo).cached(key, lambda card: {"rows": rows_of(self.encoder.read(card))})["rows"]
            return rows_of(self.encoder.load(photo))

        with self._evaluating():
            return list(map(rows_of, photos))

    def log_odds(self, shots: Mapping[str, Sequence[Floats]], queries: Sequence[Floats]) -> Floats:
        """Of bona fide, for each embedded query: the mean over its views. `shots` holds embeddings by class."""
        rows, classes = np.concatenate(queries), in_class_order([BONA_FIDE, *shots])
        pairs = [(number, shot) for number, label in enumerate(classes) for shot in shots.get(label, ())]
        one_hot = np.eye(max(2, len(classes)), dtype=np.float32)
        shares = np.array([one_hot[number] / len(shot) for number, shot in pairs for _ in shot], np.float32)
        arrays = (np.concatenate([rows[:0], *(shot for _, shot in pairs)]), shares.reshape(-1, len(one_hot)), rows)
        support, membership, asked = (torch.from_numpy(array).to(self.device) for array in arrays)
        with self._evaluating():
            batches = [asked] if self.is_transductive else torch.split(asked, ROWS_AT_ONCE)
            odds = torch.cat([log_odds(self._logits(support, membership, batch)) for batch in batches])
        sizes = np.array([len(query) for query in queries])
        return np.add.reduceat(odds.cpu().numpy().astype(float), np.cumsum(sizes) - sizes) / sizes

    def save(self, folder: str | os.PathLike[str], photos: Sequence[LabelledPhoto] = ()) -> None:
        """Write a model folder, for `load` and for `fewpad.Registry(path, model=folder)`. It holds no pickle.

        Labelled `photos` set the scale of a registry's scores. By default they are those that it was fitted on.
        """
        require_ours(path := Path(folder).expanduser())
        write_network(self, path)
        self.publish(path, photos)
        if self.why_no_registry:
            warnings.warn(f"No registry can run the model in {folder}: {self.why_no_registry}.", stacklevel=2)

    def publish(self, folder: Path, photos: Sequence[LabelledPhoto] = ()) -> None:
        """The half of `save` that follows the weights."""
        if not self.why_no_registry:
            detector = self.detector(photos)
            self.fitted_photos.plus(photos).write(folder)
            detector.save(folder)
        elif not (folder / MERGED_FOLDER).exists():
            self.encoder.save_merged(folder / MERGED_FOLDER, self.head)

    def detector(self, photos: Sequence[LabelledPhoto] = ()) -> Model:
        """The model as a registry runs it."""
        if photos or self.identity not in self._detectors:
            if not has_both_sides(photos := photos or self.fitted_photos.photos):
                raise ModelError("A model that `fit` has not trained needs labelled photos: save(folder, photos).")
            self._detectors = {self.identity: (retrained if self._is_preset else detector_of)(self, photos)}
        return self._detectors[self.identity]

    @property
    def has_detector(self) -> bool:
        return not self.why_no_registry and (
            self.identity in self._detectors or has_both_sides(self.fitted_photos.photos)
        )

    @property
    def identity(self) -> str:
        """Changes with its parts' arguments and with its weights."""
        record = NetworkRecord.of(self).model_dump_json(include={"encoder", "head"})
        return f"{record} {weights_digest(self, None)}"

    @property
    def why_no_registry(self) -> str:
        """Empty if a registry can run it."""
        needs_gradient = "its head needs gradients to register a country" if self.head.needs_gradient else ""
        is_mixed = self._is_preset != isinstance(self.head, AdaptivePrototypical)
        mixed = "a preset's encoder and head run only together" if is_mixed else ""
        transductive = "its head is transductive, and a check scores one photo alone" if self.is_transductive else ""
        return needs_gradient or transductive or mixed or self.encoder.why_no_registry

    @property
    def is_transductive(self) -> bool:
        """Whether a query's score depends on the other queries."""
        return self.head.is_transductive

    @property
    def _is_preset(self) -> bool:
        return isinstance(self.encoder, PresetEncoder)

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str],
        *,
        backbone: nn.Module | None = None,
        head: Head | None = None,
        allow: Collection[type[Any] | str] = (),
    ) -> Self:
        """A preset by name, or a model folder. No code that the folder names is imported unless you allow it.

        Args:
            backbone: A new module like your own that the encoder was made of. It gets the saved weights.
            head: Likewise for your own head.
            allow: Or else its class or `module:Class`, to be built with the saved arguments.
        """
        folder = folder_of(source)
        with suppress(ModelError):  # it has no detector, and so is no preset
            if (preset := Model.load(source)).settings.head.kind == "prototypical":
                model = cls(*parts_of(preset, preset.settings.head))
                model.fitted_photos = FittedPhotos.read(folder, preset.settings.fitted_on)
                model._detectors = {model.identity: preset}
                return model
        record = NetworkRecord.in_folder(folder)
        given: dict[str, Any] = {} if backbone is None else {"backbone": backbone}
        try:
            if record.encoder.name == name_of(PresetEncoder, "encoders"):
                given["model"] = Model.load(folder / MERGED_FOLDER)
            with torch.no_grad():
                encoder = record.encoder.built("encoders", given, allow)
                model = cls(encoder, record.head.built("heads", {}, allow) if head is None else head)
        except (ModelError, ConfigError, TypeError) as error:
            raise ModelError(f"Cannot load {source}: {str(error).rstrip('.')}.") from error
        read_weights(model, folder)
        model.fitted_photos, model.progress = FittedPhotos.read(folder, record.fitted_on), record.progress
        with suppress(ModelError):  # it has none, or `save` will make it anew
            detector = Model.load(source)
            model._detectors = {model.identity: detector}
        return model

    @classmethod
    def from_config(cls, config: Config, classes: int = 2) -> Self:
        """Untrained, and seeded by the config. `classes` is for a head with a unit for each."""
        torch.manual_seed(config.training.seed)
        (encoder, encoder_arguments), (head, arguments) = config.parts(classes)
        return cls(class_named(encoder, "encoders")(**encoder_arguments), class_named(head, "heads")(**arguments))

    def learned(self) -> dict[str, Tensor]:
        """A copy of its weights, but for the frozen ones that can be loaded again from where they came."""
        skipped = {w for w in self.encoder.parameters() if not w.requires_grad} if self.encoder.can_reload else set()
        stored, named = self.state_dict().keys(), chain(self.named_parameters(), self.named_buffers())
        return {n: t.detach().cpu().contiguous().clone() for n, t in named if n in stored and t not in skipped}

    def accelerated(self) -> Self:
        """On the GPU, if there is one."""
        return self.to("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        if was_training := self.training:
            self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            if was_training:
                self.train()
