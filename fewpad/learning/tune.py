"""`fewpad tune`: search a config's space with Optuna. Workers that share a storage share the search."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from fewpad.data.photos import LabelledPhoto, listing_digest
from fewpad.errors import ConfigError
from fewpad.learning.config import Config, Range
from fewpad.learning.config_files import changed
from fewpad.learning.runs import Validation, portable
from fewpad.learning.train import report, train_weights

STUDY = "fewpad"
STORAGE_FILE = "study.journal"
STARTUP_TRIALS = 3  # before any is pruned


def tune(
    config: Config, out: Path, photos: Sequence[LabelledPhoto], storage: str | None = None
) -> tuple[Config, Path, dict[str, Any]]:
    """Gives the config and folder of the best run, with its weights trained, and the values that were chosen."""
    search = config.search
    if not search.space:
        raise ConfigError("There is nothing to search: the config has no [search.space].")
    config.require_installed()
    study = _study(config, out, photos, storage)
    # A trial that a killed worker left running never counts, so another takes its place.
    while len(study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))) < search.trials:
        study.optimize(lambda trial: _objective(trial, config, out, photos), n_trials=1)
    best = study.best_trial
    if search.rounds:
        chosen, folder = changed(config, best.params), out / f"trial-{best.number}" / "retrained"
    else:
        chosen, folder = _run_of(config, out, best.number, best.params, best.user_attrs["best_run"])
    with FileLock(out / ".lock"):
        train_weights(chosen, folder, photos)
    return chosen, folder, best.params


def _study(config: Config, out: Path, photos: Sequence[LabelledPhoto], storage: str | None) -> optuna.Study:
    out.mkdir(parents=True, exist_ok=True)
    journal = str(out / STORAGE_FILE)
    # Without the number of trials, so that a search can be extended.
    identity = [
        portable(config).model_dump_json(),
        config.search.model_dump_json(exclude={"trials"}),
        listing_digest(photos),
    ]
    with FileLock(out / ".lock"):
        shared: str | BaseStorage = storage or JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
        study = optuna.create_study(
            storage=shared,
            study_name=STUDY,
            sampler=_sampler(config),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=STARTUP_TRIALS),
            direction="minimize",
            load_if_exists=True,
        )
        if study.user_attrs.get("identity", identity) != identity:
            raise ConfigError(f"{storage or out} holds a search with another config or other photos. Choose another.")
        study.set_user_attr("identity", identity)
    return study


def _sampler(config: Config) -> optuna.samplers.BaseSampler:
    """A space of lists that the trials can cover is tried in full."""
    combinations = 1.0
    for choices in config.search.space.values():
        combinations *= float("inf") if isinstance(choices, Range) else len(choices)
    return optuna.samplers.BruteForceSampler() if combinations <= config.search.trials else optuna.samplers.TPESampler()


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
        own, folder = _run_of(config, out, trial.number, values, number)
        run = train_weights(own, folder, photos, report if number else prune_if_poor)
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


def _run_of(config: Config, out: Path, trial: int, values: dict[str, Any], number: int) -> tuple[Config, Path]:
    rounds = {"training.rounds": config.search.rounds} if config.search.rounds else {}
    seed = {"training.seed": config.training.seed + number}
    return changed(config, values | rounds | seed), out / f"trial-{trial}" / f"run-{number}"
