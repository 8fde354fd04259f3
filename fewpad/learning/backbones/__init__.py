"""Networks from views to embeddings. Each library has one file, `from_<library>.py`, with a function `build`."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from fewpad.data.cache import cached
from fewpad.errors import FewpadError, ModelError
from fewpad.learning.backbones.memory import require_room
from fewpad.learning.config import BackboneConfig, Config


class Encoder(nn.Module):
    """From views, as RGB bytes with channels last, to a row of `width` values for each."""

    width: int
    is_augmented = False  # augmented views never come again, so caching them would only fill the disk

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.config = config
        self._merge_adapters: Callable[[], object] = lambda: None

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def merge_adapters(self) -> None:
        self._merge_adapters()

    def set_trainable(self, network: nn.Module, lora_targets: Callable[[str, nn.Module], bool]) -> None:
        network.requires_grad_(self.config.training == "full")
        if self.config.training == "lora":
            import peft

            settings = peft.LoraConfig(
                r=self.config.lora_rank,
                lora_alpha=self.config.lora_alpha,
                lora_dropout=self.config.lora_dropout,
                target_modules=[name for name, module in network.named_modules() if lora_targets(name, module)],
            )
            wrapper: Any = peft.get_peft_model(network, settings)  # changes it in place
            self._merge_adapters = wrapper.merge_and_unload

    def train(self, mode: bool = True) -> "Encoder":
        """What is frozen keeps its batch statistics, and drops nothing out."""
        super().train(mode and self.config.training == "full")
        self.training = mode
        for name, module in self.named_modules():
            if name.endswith("lora_dropout"):
                module.train(mode)
        return self

    def remembered(
        self, identity: str, view: Tensor, compute: Callable[[Tensor], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """The result of a frozen part, which `identity` names, cached on disk by the view's pixels."""
        with torch.no_grad():
            if self.training and self.is_augmented:
                return compute(view)
            with torch.autocast(self.device.type, enabled=False):
                key = f"{identity} {view.shape} {hashlib.sha256(view.cpu().numpy().tobytes()).hexdigest()}"
                arrays = cached(key, lambda: {name: value.cpu().numpy() for name, value in compute(view).items()})
        return {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}


def weights_digest(network: nn.Module) -> str:
    """Tells one set of weights from another without reading them all."""
    samples = (tensor.detach().flatten()[:64].float().cpu().numpy() for tensor in network.state_dict().values())
    return hashlib.sha256(b"".join(sample.tobytes() for sample in samples)).hexdigest()


def build_encoder(config: Config, will_train: bool) -> Encoder:
    module = import_module(f"{__name__}.from_{config.backbone.library}")
    room = partial(require_room, config.backbone.name, config.backbone.training if will_train else "frozen")
    encoder: Encoder = module.build(config.backbone, config.view.side, room)
    encoder.is_augmented = not config.augmentation.is_off
    return encoder.eval()


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except FewpadError:
        raise
    except Exception as error:  # each library, the hub's client and its HTTP library raise their own
        raise ModelError(f"Cannot load the backbone {name}: {error}") from error
