"""Generative SmolVLM2: the next token is one of two new ones, whose embeddings are trained."""

import torch
from torch import Tensor, nn

from fewpad.baselines.encoders.smolvlm import SmolVlm
from fewpad.learning.heads import BinaryClassifier


class LabelTokens(BinaryClassifier):
    def attach(self, encoder: SmolVlm) -> None:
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
    def merge_into(self, encoder: SmolVlm) -> None:
        for table in (encoder.network.get_input_embeddings(), encoder.network.get_output_embeddings()):
            table.weight[self._ids] = self.embeddings
