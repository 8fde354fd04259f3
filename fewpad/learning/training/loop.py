"""The training loop: on a CPU, on CUDA with mixed precision, or in several processes under Accelerate."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs, broadcast, send_to_device
from timm.scheduler.cosine_lr import CosineLRScheduler
from torch.utils.data import DataLoader

from fewpad.errors import ConfigError
from fewpad.learning.config import FitSettings, TrainingConfig
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.training.batches import Batch
from fewpad.learning.training.checkpoints import Weights, resume, save_checkpoint
from fewpad.learning.training.holdout import Data
from fewpad.learning.training.plan import Plan
from fewpad.learning.training.progress import Progress, Validation
from fewpad.learning.training.validation import Split, validate
from fewpad.progress import tracked

CHECKPOINT_SECONDS = 120
LOG_FOLDER = "logs"


class DivergedError(ConfigError):
    """The loss is no longer a number."""


def accelerator_for(settings: TrainingConfig) -> Accelerator:
    """Half precision is slower than single on many CPUs."""
    has_cuda = torch.cuda.is_available()
    precision = ("bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16") if has_cuda else "no"
    patience = [InitProcessGroupKwargs(timeout=timedelta(days=1))] if has_cuda else []
    return Accelerator(
        cpu=not has_cuda,
        mixed_precision=precision if settings.mixed_precision else "no",
        # The other processes wait while the first reads all the photos, and while it validates.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True), *patience],
    )


class Loop:
    def __init__(self, model: FewShotNetwork, data: Data, settings: FitSettings, folder: Path | None) -> None:
        self._model, self._settings, self._folder = model, settings, folder
        self._accelerator = accelerator = accelerator_for(settings)
        self._optimiser = _optimiser(model.to(accelerator.device), settings)
        with accelerator.main_process_first():
            self._plan = Plan(model, data, settings, accelerator.num_processes)
        self._schedule = schedule_for(self._optimiser, settings, self._plan.steps)
        self._best: Weights = {}
        self._progress, self._identity = Progress(), ""
        if folder:
            self._identity = self._plan.identity()
            self._best, self._progress = resume(folder, model, self._optimiser, self._identity)
        steps = accelerator.gather(torch.tensor([self._progress.step], device=accelerator.device))
        has_other_count = self._progress.step and self._progress.processes != accelerator.num_processes
        if has_other_count or steps.min() != steps.max():
            raise ConfigError(f"To go on with {folder}, start as many processes as before, which all see that folder.")
        self._progress.processes = accelerator.num_processes
        self._prepared, self._stepper = accelerator.prepare(model, self._optimiser)

    def run(self, split: Split | None, on_validation: Callable[[Validation], None] | None) -> Progress:
        """Leaves the model with the chosen weights."""
        plan, progress, is_main = self._plan, self._progress, self._accelerator.is_main_process
        steps = range(progress.step, plan.steps)
        began, saved = time.monotonic() - progress.seconds, time.monotonic()
        try:
            with self._log() as log, torch.random.fork_rng():  # steps seed torch, which is the caller's too
                batches = self._loader()
                self._prepared.train()
                for step in tracked(steps, "Training", "step") if is_main else steps:
                    if self._is_out_of_patience():
                        break
                    progress.losses.append(loss := self._step(step, batches))
                    progress.step = step + 1
                    figures = {"training/loss": loss, "training/rate": self._optimiser.param_groups[0]["lr"]}
                    is_due = progress.step == plan.steps or progress.step % (plan.round * self._settings.every) == 0
                    if result := self._validated(split) if is_due and split else None:
                        figures |= {"validation/eer": result.eer, "validation/loss": result.loss}
                    progress.seconds = time.monotonic() - began
                    for name, value in figures.items() if log else ():
                        log.add_scalar(name, value, progress.step)
                    if log and self._folder and (is_due or time.monotonic() - saved > CHECKPOINT_SECONDS):
                        log.flush()
                        groups = {"network": self._model.learned(), "best": self._best}
                        groups |= self._optimiser.state_dict()["state"]
                        save_checkpoint(self._folder, groups, progress, self._identity)
                        saved = time.monotonic()
                    if result and on_validation and is_main:
                        on_validation(result)
        finally:
            self._accelerator.unwrap_model(self._prepared, keep_fp32_wrapper=False).eval().zero_grad()
            self._accelerator.clear()
        self._model.load_state_dict(self._best, strict=False)
        return progress

    def _log(self) -> Any:
        if not (self._folder and self._accelerator.is_main_process):
            return nullcontext()
        from torch.utils.tensorboard import SummaryWriter  # slow to load

        return SummaryWriter(self._folder / LOG_FOLDER, purge_step=self._progress.step + 1)

    def _loader(self) -> Iterator[Batch]:
        plan, first = self._plan, self._progress.step * self._plan.per_step + self._accelerator.process_index
        numbers = (n % plan.length for n in range(first, plan.steps * plan.per_step, self._accelerator.num_processes))
        return iter(DataLoader(plan.batches, batch_size=None, sampler=numbers, num_workers=self._settings.workers))

    def _step(self, step: int, batches: Iterator[Batch]) -> float:
        settings, device, class_weights = self._settings, self._accelerator.device, self._plan.batches.class_weights
        # Seeded by the step, so that a resumed run drops out what an unbroken one would.
        seed = int(np.random.default_rng((settings.seed, step, self._accelerator.process_index)).integers(2**31))
        (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)
        self._schedule.step(step + 1)  # by the step alone, so that a checkpoint needs no scheduler's state
        self._stepper.zero_grad()
        total = 0.0
        for _ in range(settings.accumulation):
            support, membership, queries, targets = send_to_device(next(batches), device)
            logits = self._prepared(support, membership, queries, is_embedded=self._plan.is_embedded)
            weights = logits.new_ones(len(targets)) if class_weights is None else class_weights.to(device)[targets]
            loss = self._model.head.loss(logits, targets, weights, settings.label_smoothing) / settings.accumulation
            self._accelerator.backward(loss)
            total += loss.item()
            self._progress.views += (len(support) + len(queries)) * self._accelerator.num_processes
        if not math.isfinite(total):
            raise DivergedError(f"The loss is not finite at step {step + 1}. Lower the learning rate.")
        self._stepper.step()
        return total

    def _validated(self, split: Split) -> Validation:
        """The main process validates, and broadcasts its figures to the others."""
        measured = validate(self._model, split) if self._accelerator.is_main_process else (0, 0)
        eer, loss = broadcast(torch.tensor(measured, dtype=torch.float64, device=self._accelerator.device)).tolist()
        progress, select_by = self._progress, self._settings.select_by
        number = math.ceil(progress.step / self._plan.round)
        progress.history.append(
            result := Validation(round=number, training_loss=fmean(progress.losses), eer=eer, loss=loss)
        )
        progress.losses = []
        if progress.best is None or _rank(result, select_by) < _rank(progress.best, select_by):
            progress.best, self._best = result, self._model.learned()
        return result

    def _is_out_of_patience(self) -> bool:
        best, history = self._progress.best, self._progress.history
        return best is not None and sum(result.round > best.round for result in history) >= self._settings.patience


def _rank(result: Validation, select_by: str) -> tuple[float, ...]:
    return {"eer": (result.eer, result.loss), "loss": (result.loss,), "last": (-result.round,)}[select_by]


def schedule_for(optimiser: torch.optim.Optimizer, settings: TrainingConfig, steps: int) -> CosineLRScheduler:
    """A linear warm-up, and then a cosine or a constant rate. Steps count from 1, so that none has a rate of 0."""
    warm_up = math.ceil(settings.warm_up * steps)
    period = steps - warm_up + 1 if settings.schedule == "cosine" else sys.maxsize  # an endless cosine is flat
    return CosineLRScheduler(optimiser, period, warmup_t=warm_up, warmup_prefix=True)


def _optimiser(model: FewShotNetwork, settings: TrainingConfig) -> torch.optim.Optimizer:
    backbone = [weight for weight in model.encoder.parameters() if weight.requires_grad]
    shared = set(backbone)
    head = [weight for weight in model.head.parameters() if weight.requires_grad and weight not in shared]
    rates = ((backbone, settings.learning_rate), (head, settings.head_learning_rate or settings.learning_rate))
    if not (groups := [{"params": weights, "lr": rate} for weights, rate in rates if weights]):
        raise ConfigError(
            "A frozen backbone with this head has nothing to train. Skip fit, or set training.rounds = 0."
        )
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
