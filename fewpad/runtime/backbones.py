"""Pretrained networks, each pinned to the exact weights that the fitted parts expect."""

import hashlib

from pydantic import BaseModel, ConfigDict, Field


class PinnedBackbone(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    architecture: str  # timm's name for it
    stages: int = Field(ge=1)  # how many stages or transformer blocks are run
    repository: str
    revision: str = Field(pattern="^[0-9a-f]{40}$")
    file: str = Field(pattern=r"\.safetensors$")
    sha256: str
    prefix: str = ""  # of the network's weights within the file
    is_int8: bool = False  # its matrix products, which are nearly all of a transformer's work

    def first(self, stages: int) -> "PinnedBackbone":
        return self.model_copy(update={"stages": stages})

    @property
    def is_transformer(self) -> bool:
        return self.architecture.startswith("vit")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


EFFICIENTNET = PinnedBackbone(
    architecture="tf_efficientnetv2_b0",
    stages=6,
    repository="timm/tf_efficientnetv2_b0.in1k",
    revision="30b1df5883752d711e047538d9b01db797782818",
    file="model.safetensors",
    sha256="e134f5fc07f28cff44a0601a13d79d2eff6304fa7ed7d64332984e227c2785b3",
)
MOBILENET = PinnedBackbone(
    architecture="mobilenetv3_large_100",
    stages=6,
    repository="timm/mobilenetv3_large_100.ra_in1k",
    revision="96f46a1c52932f27492dff66c72378eb99b443a7",
    file="model.safetensors",
    sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
)
SIGLIP = PinnedBackbone(
    architecture="vit_base_patch16_siglip_224",
    stages=12,
    repository="timm/ViT-B-16-SigLIP",
    revision="41f575766f40e752fdd1383e9565b7f02388c1c4",
    file="open_clip_model.safetensors",
    sha256="81942ea8c09b9e41963357cca5d2682118bf7eb7491c2ae51a28bc4f4f95b194",
    prefix="visual.trunk.",
    is_int8=True,
)
