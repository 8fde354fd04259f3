"""First-order MAML (Finn et al., 2017) through learn2learn: the backbone adapts to the shots too."""

from torch import nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.heads.anil import Anil


class Maml(Anil):
    holds_encoder = True

    def adapted_part(self, encoder: Encoder) -> nn.Module:
        return nn.Sequential(encoder, super().adapted_part(encoder))
