"""How far a training has come."""

from pydantic import BaseModel


class Validation(BaseModel):
    round: int
    training_loss: float
    eer: float
    loss: float


class Progress(BaseModel):
    step: int = 0
    processes: int = 1
    seconds: float = 0
    views: int = 0  # that the network has been trained on, repeats included
    losses: list[float] = []  # of each step since the last validation
    history: list[Validation] = []
    best: Validation | None = None
