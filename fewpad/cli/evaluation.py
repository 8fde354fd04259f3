"""`fewpad metrics` and `benchmark`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from fewpad.classes import BONA_FIDE
from fewpad.cli.options import Cropped, Overrides
from fewpad.cli.output import Format, print_cache_notice, print_rows, printable
from fewpad.cli.training import require_one_process
from fewpad.errors import DataError

SWEEP = (1, 2, 4, 8, 16)


def metrics(
    file: Annotated[Path, typer.Argument(help="A CSV of scores, from fewpad benchmark or in bob's columns.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as fractions.")] = False,
    threshold: Annotated[float | None, typer.Option(help="Also give APCER and BPCER at this threshold.")] = None,
    dev: Annotated[Path | None, typer.Option(help="Likewise, at the EER threshold of this other score file.")] = None,
) -> None:
    """ISO/IEC 30107-3 error rates of a score file, with 95% intervals. A higher score means bona fide."""
    from fewpad.evaluation.metrics import FIGURES, ErrorCurves
    from fewpad.evaluation.scores import answered_scores, read_scores
    from fewpad.evaluation.summary import in_percent, summarise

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
    figures = summary.as_dict()
    if as_json:
        print(json.dumps(figures | {"threshold": threshold}, indent=1))
        return
    rates = {
        "AVRank": figures["av_rank"],
        **({"BPCER": figures["bpcer"]} if summary.errors else {}),
        **{f"APCER, {species}": rate for species, rate in figures["apcer_by_species"].items()},
        "BPNRR": figures["bpnrr"],
        "APNRR": figures["apnrr"],
        "Retries, bona fide": figures["bona_fide_retries"],
        "Retries, attacks": figures["attack_retries"],
    }
    cells = {name.upper(): in_percent(summary, name) for name in FIGURES}
    cells |= {name: f"{100 * rate:.1f}" for name, rate in rates.items() if rate is not None}
    print_rows(({"figure": name, "%": cell} for name, cell in cells.items()), ("figure", "%"), Format.TABLE)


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
    shots: Annotated[int, typer.Option(min=1, help="Support photos a class.")] = 4,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also measure with 1, 2, 4, 8 and 16 shots.")] = False,
    draws: Annotated[int, typer.Option(min=1, help="Support sets for each country.")] = 20,
    most_per_class: Annotated[int | None, typer.Option(min=2, help="Test photos of each country and class.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the episodes.")] = 0,
    overrides: Overrides = None,
    tune: Annotated[bool, typer.Option("--tune", help="Run each config's search, not its fixed values.")] = False,
    with_images: Annotated[bool, typer.Option("--with-images", help="Put the worst photos in the report.")] = False,
) -> None:
    """Compare methods on countries that they were not trained on: fewpad benchmark DATA --methods A B --out FOLDER."""
    from fewpad.data.collection import read_collection
    from fewpad.evaluation.metrics import FIGURES
    from fewpad.evaluation.runner import benchmark as measure
    from fewpad.evaluation.summary import in_percent
    from fewpad.learning.config_files import parsed_overrides

    require_one_process()
    results = measure(
        read_collection(data, cropped=cropped),
        [*methods, *(more_methods or ())],
        train_on=train_on or (),
        test_on=test_on or (),
        shots=shots,
        sweep=SWEEP if sweep else (),
        draws=draws,
        most_per_class=most_per_class,
        seed=seed,
        overrides=parsed_overrides(overrides or ()),
        tune=tune,
        out=out,
    )
    if with_images:
        results.write(out, with_images=True)

    def row(method: str) -> dict[str, object]:
        mean, count = results.unseen_mean(method), sum(cell.is_unseen for cell in results.of(method))
        retries = f"{100 * mean.retries[BONA_FIDE]:.1f}" if mean and mean.retries else None
        figures = {name: mean and in_percent(mean, name) for name in FIGURES}
        return {"method": method, "unseen countries": count, "bona fide retries": retries} | figures

    print_rows(map(row, results.methods), ("method", "unseen countries", *FIGURES, "bona fide retries"), Format.TABLE)
    print(printable(f"Percentages, with 95% intervals. The report is {out / 'report.html'}."))
    print_cache_notice()
