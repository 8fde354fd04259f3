"""`fewpad metrics` and `benchmark`."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewpad.classes import BONA_FIDE
from fewpad.cli.options import Cropped, Overrides
from fewpad.cli.output import Format, print_cache_notice, print_rows, printable
from fewpad.cli.training import require_one_process
from fewpad.errors import DataError

if TYPE_CHECKING:
    from fewpad.evaluation.results import Results

SWEEP = (1, 2, 4, 8, 16)
RATE_TITLES = {"bona_fide_retries": "Retries, bona fide", "attack_retries": "Retries"}


def metrics(
    file: Annotated[Path, typer.Argument(help="A CSV of scores, from fewpad benchmark or in bob's columns.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as fractions.")] = False,
    threshold: Annotated[float | None, typer.Option(help="Also give APCER and BPCER at this threshold.")] = None,
    dev: Annotated[Path | None, typer.Option(help="Likewise, at the EER threshold of this other score file.")] = None,
) -> None:
    """ISO/IEC 30107-3 error rates of a score file, with counts and 95% intervals. A higher score means bona fide."""
    from fewpad.evaluation.scores import answered_scores, read_scores
    from fewpad.evaluation.summary import in_percent, summarise
    from fewpad.metrics import FIGURES, ErrorCurves

    if dev and threshold is not None:
        raise typer.BadParameter("give this or --dev, not both", param_hint="--threshold")
    trials = read_scores(file)
    try:
        threshold = ErrorCurves.of(*answered_scores(read_scores(dev))).eer_threshold if dev else threshold
    except ValueError as error:
        raise DataError(f"{dev}: {error}.") from error
    summary = summarise(trials if threshold is None else [trial._replace(threshold=threshold) for trial in trials])
    if math.isnan(summary.figures["eer"]):
        raise DataError(f"{file}: error rates need scores of both bona fide photos and attacks, in every country.")
    if as_json:
        print(json.dumps(summary.as_dict() | {"threshold": threshold}, indent=1))
        return
    scored = Counter(trial.label for trial in trials if not math.isnan(trial.score))
    sample = f"{scored.pop(BONA_FIDE)} bona fide, {sum(scored.values())} attacks"
    rows = [(name.upper(), name, sample) for name in FIGURES] + [("AVRank", "av_rank", sample)]
    for name, rate in summary.rates.items():
        measure, _, species = name.partition("_of_")
        title = RATE_TITLES.get(measure, measure.upper()) + (f", {species}" if species else "")
        rows.append((title, name, f"{rate.events} of {rate.trials}"))
    columns = ("figure", "% (95% interval)", "count")
    cells = ((title, in_percent(summary, name), count) for title, name, count in rows)
    print_rows((dict(zip(columns, row, strict=True)) for row in cells), columns, Format.TABLE)
    if len({trial.country for trial in trials}) > 1:
        print("Each percentage is the mean of the countries'. The counts are totals.")


def benchmark(
    data: Annotated[Path, typer.Argument(help="Country folders, a CSV manifest or DLC-2021.")],
    methods: Annotated[list[str], typer.Option(help="Presets, built-in configs, config files or model folders.")],
    out: Annotated[Path, typer.Option(help="The folder to write. What is already there is not done again.")],
    more_methods: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    cropped: Cropped = False,
    train_on: Annotated[
        list[str] | None, typer.Option(help="Train once, on this country. May be repeated. Default: leave each out.")
    ] = None,
    test_on: Annotated[list[str] | None, typer.Option(help="Measure only this country. May be repeated.")] = None,
    folds: Annotated[
        int | None, typer.Option(min=1, help="Leave the countries out in so many groups. Default: one at a time.")
    ] = None,
    also_train_on: Annotated[
        list[Path] | None, typer.Option(help="More data for every training, never tested. May be repeated.")
    ] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Train on each country alone, test on each other.")] = False,
    cross_domain: Annotated[
        bool, typer.Option("--cross-domain", help="Also take shots from two countries and queries from the others.")
    ] = False,
    shots: Annotated[int, typer.Option(min=1, help="Support photos a class.")] = 4,
    unequal: Annotated[
        list[str] | None,
        typer.Option(help="Also measure with so many bona fide and attack shots, as in 4:0. May be repeated."),
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also measure with 1, 2, 4, 8 and 16 shots.")] = False,
    draws: Annotated[int, typer.Option(min=1, help="Support sets for each country.")] = 20,
    seeds: Annotated[int, typer.Option(min=1, help="Trainings of each fold, each with another seed.")] = 1,
    most_per_class: Annotated[int | None, typer.Option(min=2, help="Test photos of each country and class.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the episodes.")] = 0,
    overrides: Overrides = None,
    tune: Annotated[bool, typer.Option("--tune", help="Run each config's search, not its fixed values.")] = False,
    with_images: Annotated[bool, typer.Option("--with-images", help="Put the worst photos in the report.")] = False,
) -> None:
    """Compare methods on countries that they were not trained on: fewpad benchmark DATA --methods A B --out FOLDER."""
    from fewpad.data.collection import read_collection
    from fewpad.evaluation.runner import benchmark as measure
    from fewpad.learning.config_files import parsed_overrides

    require_one_process()
    results = measure(
        read_collection(data, cropped=cropped),
        [*methods, *(more_methods or ())],
        train_on=train_on or (),
        test_on=test_on or (),
        folds=folds,
        also_train_on=read_collection(*also_train_on, cropped=cropped) if also_train_on else (),
        matrix=matrix,
        cross_domain=cross_domain,
        shots=shots,
        unequal=[_shot_pair(text) for text in unequal or ()],
        sweep=SWEEP if sweep else (),
        draws=draws,
        seeds=seeds,
        most_per_class=most_per_class,
        seed=seed,
        overrides=parsed_overrides(overrides or ()),
        tune=tune,
        out=out,
    )
    if with_images:
        results.write(out, with_images=True)

    _print_means(results)
    print(printable(f"Percentages, with 95% intervals. The report is {out / 'report.html'}."))
    print_cache_notice()


def _shot_pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,6})\s*:\s*(\d{1,6})\s*", text)):
        raise typer.BadParameter(f"give bona fide and attack shots, as in 4:0, not {text!r}", param_hint="--unequal")
    return int(match[1]), int(match[2])


def _print_means(results: "Results") -> None:
    """A table for each protocol and support set."""
    from fewpad.evaluation.summary import in_percent
    from fewpad.metrics import APCER_LIMITS

    for condition in results.conditions:
        unit, rows = "unseen folds" if condition.is_cross_domain else "unseen countries", []
        for method in results.methods:
            count = len({cell.country for cell in results.unseen(method, condition)})
            rows.append(row := {"method": results.label(method), unit: count})
            if mean := results.unseen_mean(method, condition):
                apcers = {f"apcer, {species}": name for species, name in mean.by_species("apcer").items()}
                row |= {title: in_percent(mean, n) for title, n in {"eer": "eer", **apcers, "bpcer": "bpcer"}.items()}
                for name in (*APCER_LIMITS, "bona_fide_retries"):  # their intervals would not fit a terminal
                    row[name.replace("_", " ")] = in_percent(mean, name).partition(" ")[0]
        if results.conditions[1:]:
            print(f"\n{condition}")
        columns = list(dict.fromkeys(column for row in rows for column in row))
        print_rows((dict.fromkeys(columns) | row for row in rows), columns, Format.TABLE)
