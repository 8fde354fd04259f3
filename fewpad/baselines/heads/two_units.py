"""Dropout and two units, bona fide and attack, as on the multimodal paper's DenseNet."""

from torch import Tensor, nn

from fewpad.learning.heads import BinaryClassifier


class TwoUnits(BinaryClassifier):
    def __init__(self, dropout: float = 0) -> None:
        super().__init__()
        self.dropout = dropout

    def build(self, width: int) -> None:
        self.layers = nn.Sequential(nn.Dropout(self.dropout), nn.Linear(width, 2))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return self.layers(queries)
