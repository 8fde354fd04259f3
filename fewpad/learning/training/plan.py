"""What a call of `fit` trains on, and for how long."""

import hashlib
import math

from fewpad.data.episodes import ENDLESS, EpisodeSampler
from fewpad.data.photos import has_both_sides, listing_digest
from fewpad.data.reading import warn_of_missing_cards
from fewpad.errors import ConfigError, DataError
from fewpad.learning.config import FitSettings
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.parts import PartRecord
from fewpad.learning.training.batches import Batches, EpisodeDataset, Shuffled
from fewpad.learning.training.holdout import Data
from fewpad.progress import tracked


class Plan:
    def __init__(self, model: FewShotNetwork, data: Data, settings: FitSettings, processes: int) -> None:
        head, encoder = model.head, model.encoder
        photos, episodes = (data.photos, data) if isinstance(data, EpisodeSampler) else (data, None)
        if not has_both_sides(photos):
            raise DataError("Training needs both bona fide photos and attacks.")
        if head.is_episodic:
            episodes = episodes or EpisodeSampler(photos, seed=settings.seed)
            if head.needs_shots and (episodes.bona_fide_only or 0 in (*episodes.shots, *(episodes.attack_shots or ()))):
                raise ConfigError(f"{type(head).__name__} needs shots of every class, which some episodes lack.")
        elif getattr(head, "classes", math.inf) < (count := len({photo.label for photo in photos})):
            raise ConfigError(f"The photos have {count} classes. Give {type(head).__name__} classes={count}.")
        encoder.is_augmented = settings.augments
        # A frozen encoder gives the same rows every time, so only the head need run.
        self.is_embedded = encoder.is_frozen and not settings.augments and not head.holds_encoder
        rows = dict(zip(photos, model.embed(tracked(photos, "Embedding")), strict=True)) if self.is_embedded else {}
        source = rows.__getitem__ if self.is_embedded else encoder.load
        self.batches: Batches = (
            EpisodeDataset(episodes, source, settings, settings.seed)
            if episodes and head.is_episodic
            else Shuffled(photos, source, settings, head.is_binary)
        )
        for index in tracked(range(len(photos)), "Reading"):  # a bad file is met now, not hours in
            self.batches.inputs(index)
        warn_of_missing_cards(photos)
        self.length, self.per_step = len(episodes) if episodes else ENDLESS, settings.accumulation * processes
        epoch = math.ceil(len(photos) / self.batches.size / self.per_step)
        self.round = epoch if settings.steps == "epoch" else settings.steps
        is_by_rounds = self.length == ENDLESS or "rounds" in settings.model_fields_set
        self.steps = settings.rounds * self.round if is_by_rounds else math.ceil(self.length / self.per_step)
        self._model, self._photos, self._episodes, self._settings = model, photos, episodes, settings

    def identity(self) -> str:
        """A digest of all that must stay the same to resume from a checkpoint. The number of rounds may grow."""
        shapes = {name: tensor.shape for name, tensor in self._model.state_dict().items()}
        episodes = self._episodes and (self._episodes[0], self._episodes.shots, self._episodes.bona_fide_only)
        parts = (PartRecord.of(self._model.encoder, "encoders"), PartRecord.of(self._model.head, "heads"))
        settings = self._settings.model_dump(exclude={"rounds", "patience", "workers"})
        return hashlib.sha256(
            ascii((shapes, episodes, parts, settings, listing_digest(self._photos))).encode()
        ).hexdigest()
