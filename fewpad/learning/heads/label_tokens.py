"""Generative SmolVLM2: the next token is one of two new ones, whose embeddings are trained."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.backbones.from_smolvlm import SmolVlm
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import BinaryClassifier


class LabelTokens(BinaryClassifier):
    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        assert isinstance(encoder, SmolVlm)
        self._ids = encoder.add_label_tokens()
        self._vocabulary_logits = encoder.network.get_output_embeddings().forward
        self.embeddings = nn.Parameter(encoder.network.get_output_embeddings().weight[self._ids].clone())

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        logits = queries @ self.embeddings.T
        if not self.training:
            return logits
        # All other tokens as a third class: the loss is then the language model's own, at this position alone.
        others = self._vocabulary_logits(queries).index_fill(
            1, torch.tensor(self._ids, device=logits.device), -torch.inf
        )
        return torch.cat([logits, others.logsumexp(dim=1, keepdim=True)], dim=1)

    @torch.no_grad()
    def merge_into(self, encoder: Encoder) -> None:
        assert isinstance(encoder, SmolVlm)
        for table in (encoder.network.get_input_embeddings(), encoder.network.get_output_embeddings()):
            table.weight[self._ids] = self.embeddings
