"""`fewpad tune`: search a config's space with Optuna. Workers that share a storage share the search."""

import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import torch
from filelock import FileLock, Timeout
from optuna.samplers import GridSampler
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from fewpad.data.photos import LabelledPhoto, listing_digest
from fewpad.errors import ConfigError
from fewpad.learning.config import Config, Range, SearchConfig
from fewpad.learning.config_files import changed
from fewpad.learning.model import FewShotModel
from fewpad.learning.saving.folder import write_network
from fewpad.learning.train import LOCK_FILE, publish, report, train_weights, trained_in, training_photos
from fewpad.learning.training.loop import DivergedError
from fewpad.learning.training.progress import Validation

STUDY = "fewpad"
STORAGE_FILE = "study.journal"
FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
STARTUP_TRIALS = 3  # before any is pruned


def tune(
    config: Config,
    out: str | os.PathLike[str],
    photos: Sequence[LabelledPhoto] | None = None,
    storage: str | None = None,
) -> tuple[FewShotModel, dict[str, Any]]:
    """Search the config's space, and leave the best trial's model in `out`. Gives it, and the values that won."""
    search, out = config.search, Path(out).expanduser()
    if not search.space:
        raise ConfigError("There is nothing to search: the config has no [search.space].")
    config.require_installed()
    photos = training_photos(config, photos)
    study = _study(config, out, photos, storage)
    while (owed := _cut_short(study, out)) or not _is_over(study, search.trials):
        if owed:
            study.enqueue_trial(owed)
        study.optimize(lambda trial: _objective(trial, config, out, photos), n_trials=1)
    if not study.get_trials(False, (TrialState.COMPLETE,)):
        raise ConfigError("Every trial diverged or ran out of memory. Narrow the search space.")
    values = study.best_trial.params
    if search.rounds:
        chosen, folder = changed(config, values), _folder(out, values) / "retrained"
    else:
        chosen, folder = _run_of(config, out, values, study.best_trial.user_attrs["best_run"])
    with _lock(out, values):
        train_weights(chosen, folder, photos)
    model = trained_in(folder, chosen)
    with FileLock(out / LOCK_FILE):
        write_network(model, out, model.fitted_photos, model.progress)
        publish(model, out, photos, chosen)
    return model, values


def _study(config: Config, out: Path, photos: Sequence[LabelledPhoto], storage: str | None) -> optuna.Study:
    is_ours = (out / STORAGE_FILE).exists() or any(out.glob("trial-*"))
    if not is_ours and (out.is_file() or any(out.glob("*.json")) or (out / "README.md").exists()):
        raise ConfigError(f"{out} exists and holds no search. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    journal = str(out / STORAGE_FILE)
    # Without the number of trials, so that a search can be extended.
    identity = [
        config.portable().model_dump_json(),
        config.search.model_dump_json(exclude={"trials"}),
        listing_digest(photos),
    ]
    with FileLock(out / LOCK_FILE):
        try:
            shared = (
                RDBStorage(storage)
                if storage
                else JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
            )
        except Exception as error:  # SQLAlchemy and each database's driver raise their own
            raise ConfigError(f"Cannot open the storage. Give a URL such as sqlite:///study.db. ({error})") from error
        study = optuna.create_study(
            storage=shared,
            study_name=STUDY,
            sampler=_grid(config.search),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=STARTUP_TRIALS),
            direction="minimize",
            load_if_exists=True,
        )
        if study.user_attrs.get("identity", identity) != identity:
            raise ConfigError(
                f"The storage of {out} holds a search with another config or other photos. Choose another."
            )
        study.set_user_attr("identity", identity)
    return study


def _grid(search: SearchConfig) -> GridSampler | None:
    """A space of lists that the trials can cover is tried in full, once."""
    lists = {key: choices for key, choices in search.space.items() if isinstance(choices, list)}
    is_small = len(lists) == len(search.space) and math.prod(map(len, lists.values())) <= search.trials
    return GridSampler(lists) if is_small else None


def _is_over(study: optuna.Study, trials: int) -> bool:
    sampler = study.sampler
    return sampler.is_exhausted(study) if isinstance(sampler, GridSampler) else len(_values(study, FINISHED)) >= trials


def _cut_short(study: optuna.Study, out: Path) -> dict[str, Any] | None:
    """The values of an interrupted trial: one that was begun in this folder, and that no worker is running."""
    for values in _values(study, (TrialState.RUNNING, TrialState.FAIL)):
        if values not in _values(study, FINISHED) and _folder(out, values).exists():
            with suppress(Timeout), _lock(out, values).acquire(timeout=0):
                return values
    return None


def _values(study: optuna.Study, states: Sequence[TrialState]) -> list[dict[str, Any]]:
    return [trial.params for trial in study.get_trials(False, states)]


def _objective(trial: optuna.Trial, config: Config, out: Path, photos: Sequence[LabelledPhoto]) -> float:
    values = {key: _suggested(trial, key, choices) for key, choices in config.search.space.items()}
    measure = "loss" if config.validation.select_by == "loss" else "eer"

    def prune_if_poor(result: Validation) -> None:
        report(result)
        trial.report(getattr(result, measure), result.round)
        if trial.should_prune():
            raise optuna.TrialPruned

    results = []
    for number in range(config.search.runs):
        seeded, folder = _run_of(config, out, values, number)
        try:
            with _lock(out, values):
                run = train_weights(seeded, folder, photos, report if number else prune_if_poor)
        except (DivergedError, torch.OutOfMemoryError) as error:
            raise optuna.TrialPruned(str(error)) from error
        if not (run.progress and run.progress.best):
            raise ConfigError("A search needs training.rounds above 0.")
        results.append(getattr(run.progress.best, measure))
    trial.set_user_attr("best_run", results.index(min(results)))
    return fmean(results)


def _suggested(trial: optuna.Trial, key: str, choices: Range | list[Any]) -> Any:
    if not isinstance(choices, Range):
        return trial.suggest_categorical(key, choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return trial.suggest_int(key, choices.low, choices.high, log=choices.log)
    return trial.suggest_float(key, choices.low, choices.high, log=choices.log)


def _run_of(config: Config, out: Path, values: dict[str, Any], number: int) -> tuple[Config, Path]:
    rounds = {"training.rounds": config.search.rounds} if config.search.rounds else {}
    seed = {"training.seed": config.training.seed + number}
    return changed(config, values | rounds | seed), _folder(out, values) / f"run-{number}"


def _folder(out: Path, values: dict[str, Any]) -> Path:
    """Named after the values, so that a trial that is taken up again finds its checkpoint."""
    return out / f"trial-{hashlib.sha256(ascii(sorted(values.items())).encode()).hexdigest()[:8]}"


def _lock(out: Path, values: dict[str, Any]) -> FileLock:
    return FileLock(_folder(out, values) / LOCK_FILE)
