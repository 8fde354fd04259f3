"""The training loop: on a CPU, on CUDA with mixed precision, or in several processes under Accelerate."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs, broadcast
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from fewpad.errors import ConfigError
from fewpad.learning.batches import Batches
from fewpad.learning.checkpoints import Weights, resume, save_checkpoint
from fewpad.learning.config import Config, TrainingConfig
from fewpad.learning.network import Batch, FewShotNetwork
from fewpad.learning.runs import Progress, Validation
from fewpad.progress import tracked

CHECKPOINT_SECONDS = 120
LOG_FOLDER = "logs"


class DivergedError(ConfigError):
    """The loss is no longer a number."""


def accelerator_for(config: Config) -> Accelerator:
    """Half precision is slower than single on many CPUs."""
    has_cuda = torch.cuda.is_available()
    precision = ("bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16") if has_cuda else "no"
    patience = [InitProcessGroupKwargs(timeout=timedelta(days=1))] if has_cuda else []
    return Accelerator(
        cpu=not has_cuda,
        mixed_precision=precision if config.training.mixed_precision else "no",
        # The other processes wait while the first reads all the photos, and while it validates.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True), *patience],
    )


def rate_factor(settings: TrainingConfig, step: int, steps: int) -> float:
    warm = math.ceil(settings.warm_up * steps)
    if step < warm:
        return (step + 1) / warm
    return (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2 if settings.schedule == "cosine" else 1


class Loop:
    def __init__(self, network: FewShotNetwork, batches: Batches, accelerator: Accelerator, folder: Path) -> None:
        self._network, self._batches, self._accelerator, self._folder = network, batches, accelerator, folder
        self._settings = settings = network.config.training
        self._per_step = settings.accumulation * accelerator.num_processes
        self._round = math.ceil(batches.in_an_epoch / self._per_step) if settings.steps == "epoch" else settings.steps
        self._steps = settings.rounds * self._round
        self._validation_interval = self._round * network.config.validation.every
        self._optimiser = _optimiser(network.to(accelerator.device), settings)
        self._best, self._progress = resume(folder, network, self._optimiser)
        steps = accelerator.gather(torch.tensor([self._progress.step], device=accelerator.device))
        has_other_count = self._progress.step and self._progress.processes != accelerator.num_processes
        if has_other_count or steps.min() != steps.max():
            raise ConfigError(f"To go on with {folder}, start as many processes as before, which all see that folder.")
        self._progress.processes = accelerator.num_processes
        self._prepared, self._stepper = accelerator.prepare(network, self._optimiser)

    def run(
        self, validate: Callable[[], dict[str, float]], on_validation: Callable[[Validation], None]
    ) -> tuple[Weights, Progress]:
        """Gives the chosen weights."""
        progress, is_main = self._progress, self._accelerator.is_main_process
        steps, batches = range(progress.step, self._steps), self._loader()
        log = SummaryWriter(self._folder / LOG_FOLDER, purge_step=progress.step + 1) if is_main else None
        began, saved = time.monotonic() - progress.seconds, time.monotonic()
        try:
            for step in tracked(steps, "Training", "step") if is_main else steps:
                if self._is_out_of_patience():
                    break
                progress.losses.append(self._step(step, batches))
                progress.step = step + 1
                figures = {"training/loss": progress.losses[-1], "training/rate": self._optimiser.param_groups[0]["lr"]}
                is_due = progress.step == self._steps or progress.step % self._validation_interval == 0
                if is_due:
                    result = self._validated(validate)
                    figures |= {"validation/eer": result.eer, "validation/loss": result.loss}
                progress.seconds = time.monotonic() - began
                if log is None:
                    continue
                for name, value in figures.items():
                    log.add_scalar(name, value, progress.step)
                if is_due or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    log.flush()
                    save_checkpoint(self._folder, self._network, self._optimiser, self._best, progress)
                    saved = time.monotonic()
                if is_due:
                    on_validation(progress.history[-1])
        finally:
            if log:
                log.close()
            self._accelerator.free_memory()
        return self._best, progress

    def _loader(self) -> Iterator[Batch]:
        first = self._progress.step * self._per_step + self._accelerator.process_index
        numbers = range(first, self._steps * self._per_step, self._accelerator.num_processes)
        return iter(DataLoader(self._batches, batch_size=None, sampler=numbers, num_workers=self._settings.workers))

    def _step(self, step: int, batches: Iterator[Batch]) -> float:
        settings, device = self._settings, self._accelerator.device
        # Seeded by the step, so that a resumed run drops out what an unbroken one would.
        torch.manual_seed(
            int(np.random.default_rng((settings.seed, step, self._accelerator.process_index)).integers(2**31))
        )
        for group in self._optimiser.param_groups:
            group["lr"] = group["full_rate"] * rate_factor(settings, step, self._steps)
        self._prepared.train()
        self._stepper.zero_grad()
        total = 0.0
        for _ in range(settings.accumulation):
            views, *labels = next(batches)
            batch = Batch([view.to(device) for view in views], *(tensor.to(device) for tensor in labels))
            loss = self._prepared(batch) / settings.accumulation
            self._accelerator.backward(loss)
            total += loss.item()
            self._progress.views += len(views) * self._accelerator.num_processes
        if not math.isfinite(total):
            raise DivergedError(f"The loss is not finite at step {step + 1}. Lower the learning rate.")
        self._stepper.step()
        return total

    def _validated(self, validate: Callable[[], dict[str, float]]) -> Validation:
        """One process measures, and all go by its figures."""
        measured = validate() if self._accelerator.is_main_process else {"eer": 0, "loss": 0}
        shared = torch.tensor([measured["eer"], measured["loss"]], dtype=torch.float64, device=self._accelerator.device)
        eer, loss = broadcast(shared).tolist()
        progress, select_by = self._progress, self._network.config.validation.select_by
        result = Validation(
            round=progress.step // self._round, training_loss=fmean(progress.losses), eer=eer, loss=loss
        )
        progress.losses = []
        progress.history.append(result)
        if progress.best is None or _rank(result, select_by) < _rank(progress.best, select_by):
            progress.best, self._best = result, self._network.learned()
        return result

    def _is_out_of_patience(self) -> bool:
        best, history = self._progress.best, self._progress.history
        since = sum(result.round > best.round for result in history) if best else 0
        return since >= self._network.config.validation.patience


def _rank(result: Validation, select_by: str) -> tuple[float, ...]:
    return {"eer": (result.eer, result.loss), "loss": (result.loss,), "last": (-result.round,)}[select_by]


def _optimiser(network: FewShotNetwork, settings: TrainingConfig) -> torch.optim.Optimizer:
    backbone = [weight for weight in network.encoder.parameters() if weight.requires_grad]
    shared = set(backbone)
    head = [weight for weight in network.head.parameters() if weight.requires_grad and weight not in shared]
    groups = [
        {"params": weights, "full_rate": rate}
        for weights, rate in (
            (backbone, settings.learning_rate),
            (head, settings.head_learning_rate or settings.learning_rate),
        )
        if weights
    ]
    if not groups:
        raise ConfigError("A frozen backbone with this head has nothing to train. Set training.rounds = 0.")
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
