"""First-order MAML (Finn et al., 2017) through learn2learn: the backbone adapts to the shots too."""

from torch import nn

from fewpad.baselines.heads.anil import Anil
from fewpad.errors import ConfigError
from fewpad.learning.encoders import BaseEncoder, Encoder


class Maml(Anil):
    holds_encoder = True

    def attach(self, encoder: BaseEncoder) -> None:
        if not isinstance(encoder, Encoder) or encoder.is_frozen:
            raise ConfigError("MAML adapts an image backbone that is not frozen. Choose anil instead.")
        super().attach(encoder)
        self.adapt(nn.Sequential(encoder, self.learner.module))
