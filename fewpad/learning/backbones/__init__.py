"""Image networks by name. Each library has one file, `from_<library>.py`, whose `build` gives a `Backbone`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

from torch import Tensor, nn

from fewpad.errors import FewpadError, ModelError
from fewpad.learning.config import BackboneConfig

__all__ = ["Backbone", "build_backbone", "cells_of", "loading"]


def cells_of(network: Any, batch: Tensor) -> list[Tensor]:
    """From normalised images to (images, channels, cells), for each level that is pooled."""
    outputs = getattr(network, "forward_features", network)(batch)  # timm's models would pool and classify
    is_channels_last = getattr(network, "output_fmt", "NCHW") == "NHWC"

    def cells(maps: Tensor) -> Tensor:
        if maps.ndim == 3:
            return maps[:, getattr(network, "num_prefix_tokens", 0) :].transpose(1, 2)
        if maps.ndim == 2:
            return maps[..., None]
        return maps.flatten(1, 2).transpose(1, 2) if is_channels_last else maps.flatten(2)

    return [cells(maps) for maps in ([outputs] if isinstance(outputs, Tensor) else outputs)]


class Backbone(NamedTuple):
    network: nn.Module
    cells: Callable[[Any, Tensor], list[Tensor]] = cells_of
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    deviation: Sequence[float] = (0.229, 0.224, 0.225)
    embed_text: Callable[[Sequence[str]], Tensor] | None = None


def build_backbone(config: BackboneConfig, side: int, module: nn.Module | None) -> Backbone:
    if module is not None:
        stated = getattr(module, "pretrained_cfg", {})
        return Backbone(module, cells_of, *(stated[key] for key in ("mean", "std") if key in stated))
    with loading(config.name):
        return import_module(f"{__name__}.from_{config.library}").build(config, side)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except FewpadError:
        raise
    except Exception as error:  # each library, the hub's client and its HTTP library raise their own
        raise ModelError(f"Cannot load the backbone {name}: {error}") from error
