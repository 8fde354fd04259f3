"""What a `FewShotModel` asks of its encoder."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray
from torch import Tensor, nn

from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto
from fewpad.data.reading import PhotoReader
from fewpad.detector.encoding import NetworkEncoding, PriorEncoding
from fewpad.detector.model import Model
from fewpad.detector.parts import Arrays
from fewpad.detector.views import AnyView, EncoderView
from fewpad.imaging.views import Card
from fewpad.learning.config import BackboneConfig, validated
from fewpad.learning.parts import Part
from fewpad.learning.presets.recipes import TILE_VIEW

Views = Tensor | Sequence[Tensor]  # a list if they differ in size


class ExportedEncoder(NamedTuple):
    views: tuple[AnyView, ...]
    encoding: NetworkEncoding | PriorEncoding
    arrays: Arrays
    graphs: dict[str, bytes]


class BaseEncoder(Part, nn.Module):
    """`read` takes a card's views, as pixels or as vectors. `forward` gives a row of `width` values for each."""

    width: int
    reading: str | None = None  # the disk cache's key for what `read` gives. None turns that cache off
    identity: str | None = None  # with a digest of the weights, the cache's key for a frozen encoder's embeddings
    can_reload = False  # its frozen weights come from elsewhere, so a model folder need not hold them
    is_augmented = False  # augmented views never repeat, so caching them would only fill the disk
    why_no_registry = "its encoder has no `export`"  # empty if it has one that works
    description = ""  # for a model card
    source: Model | None = None  # the model that it is a part of, if its weights came from one
    fitted_photos = FittedPhotos()  # that those weights have seen
    cross_fitted: Collection[LabelledPhoto] = ()  # training photos for which it gives out-of-fold embeddings

    def read(self, card: Card) -> NDArray[Any]:
        raise NotImplementedError

    def load(self, photo: LabelledPhoto) -> NDArray[Any]:
        """What `read` makes of this photo's card."""
        return PhotoReader(photo).cached(self.reading, lambda card: {"views": self.read(card)})["views"]

    def forward(self, views: Views) -> Tensor:
        raise NotImplementedError

    def export(self) -> ExportedEncoder:
        """What a registry needs of it."""
        raise NotImplementedError

    def save_merged(self, folder: Path, head: nn.Module) -> None:
        """If no registry can run it, it may leave a copy of its tuned backbone in its own library's format."""

    @property
    def is_frozen(self) -> bool:
        return not any(weight.requires_grad for weight in self.parameters())


class PixelEncoder(BaseEncoder):
    """A network on RGB bytes, channels last, that is frozen, tuned with LoRA or trained in full."""

    def __init__(self, side: int, view: str | Mapping[str, Any], options: dict[str, Any]) -> None:
        super().__init__()
        self.config = validated(BackboneConfig, options, "Encoder")
        self.config.require_installed()
        table: dict[str, Any] = {"kind": view} if isinstance(view, str) else dict(view)
        if table.get("kind") == "tiles" and not table.get("sets"):
            table["sets"] = TILE_VIEW.sets
        self.view = validated(EncoderView, table | {"side": side}, "Encoder")
        self.arguments["view"] = self.view.model_dump()
        self.reading = None if self.view.kind == "unwarped" else self.view.model_dump_json()  # as large as the photo
        self.merge_adapters: Callable[[], object] = tuple

    def read(self, card: Card) -> NDArray[Any]:
        return self.view.cut(card)

    def set_trainable(self, network: nn.Module, is_lora_target: Callable[[str, nn.Module], bool]) -> None:
        if self.config.training != "full":
            network.requires_grad_(False)
        if self.config.training == "lora":
            import peft

            settings = peft.LoraConfig(
                r=self.config.lora_rank,
                lora_alpha=self.config.lora_alpha,
                lora_dropout=self.config.lora_dropout,
                target_modules=[name for name, module in network.named_modules() if is_lora_target(name, module)],
            )
            wrapper: Any = peft.get_peft_model(network, settings)  # changes it in place
            self.merge_adapters = wrapper.base_model.merge_and_unload
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Frozen layers stay in evaluation mode, so their batch statistics are kept and their dropout is off."""
        super().train(mode and self.config.training == "full" and not self.is_frozen)
        self.training = mode
        for name, module in self.named_modules():
            if name.endswith("lora_dropout"):
                module.train(mode)
        return self


def weights_digest(network: nn.Module, values: int | None = 64) -> str:
    """Tells one set of weights from another by the first `values` of each tensor."""
    samples = (tensor.detach().flatten()[:values].float().cpu().numpy() for tensor in network.state_dict().values())
    return hashlib.sha256(b"".join(hashlib.sha256(sample.tobytes()).digest() for sample in samples)).hexdigest()
