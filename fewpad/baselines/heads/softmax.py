"""The few-shot paper's baseline: one hidden layer and a softmax. It ignores the support set."""

from torch import Tensor, nn

from fewpad.learning.heads import Head


class Softmax(Head):
    """`classes` must be no fewer than the training photos have."""

    is_episodic = False
    reads_support = False

    def __init__(self, hidden: int = 256, dropout: float = 0, classes: int = 5) -> None:
        super().__init__()
        self.hidden, self.dropout, self.classes = hidden, dropout, classes

    def build(self, width: int) -> None:
        self.layers = nn.Sequential(
            nn.Linear(width, self.hidden),
            nn.ReLU(),
            nn.Dropout(self.dropout),
            nn.Linear(self.hidden, self.classes),
        )

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return self.layers(queries)
