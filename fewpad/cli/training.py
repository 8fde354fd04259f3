"""`fewpad fit`, `train` and `tune`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewpad.cli.options import Cropped, Overrides
from fewpad.cli.output import print_cache_notice, printable

if TYPE_CHECKING:
    from fewpad.learning.config import Config
    from fewpad.learning.model import FewShotModel

ConfigName = Annotated[str, typer.Argument(help="A TOML file, or a built-in config such as prototypical or patches.")]
Data = Annotated[list[Path] | None, typer.Option(help="Country folders, a CSV manifest or DLC-2021. May be repeated.")]
Out = Annotated[Path | None, typer.Option(help="The folder to write. A run there is resumed or extended.")]
LeaveOut = Annotated[list[str] | None, typer.Option(help="A country to keep unseen. May be repeated.")]


def train(
    config: ConfigName,
    data: Data = None,
    out: Out = None,
    cropped: Cropped = False,
    leave_out: LeaveOut = None,
    overrides: Overrides = None,
) -> None:
    """Train a network on your own labelled photos. The options take the place of the config's values."""
    settings, out = _config(config, data, out, cropped, leave_out, overrides)
    from fewpad.learning.train import train as train_model
    from fewpad.learning.training.loop import accelerator_for

    model = train_model(settings, out)
    if accelerator_for(settings.training).is_main_process:
        _report(model, out)


def tune(
    config: ConfigName,
    data: Data = None,
    out: Out = None,
    cropped: Cropped = False,
    leave_out: LeaveOut = None,
    overrides: Overrides = None,
    storage: Annotated[str | None, typer.Option(help="An Optuna database URL. Default: a file in the folder.")] = None,
) -> None:
    """Search the config's search.space, and make a model of the best trial. Start it again to add a worker."""
    require_one_process()
    settings, out = _config(config, data, out, cropped, leave_out, overrides)
    from fewpad.learning.tune import tune as search

    model, values = search(settings, out, storage=storage)
    print(printable("Best: " + " ".join(f"--set {key}={value}" for key, value in values.items())))
    _report(model, out)


def require_one_process() -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise typer.BadParameter("only `fewpad train` runs under a launcher. For a search, start several workers.")


def _config(
    name: str,
    data: list[Path] | None,
    out: Path | None,
    cropped: bool,
    leave_out: list[str] | None,
    overrides: list[str] | None,
) -> "tuple[Config, Path]":
    from fewpad.learning.config_files import load_config, parsed_overrides

    given = {"data.paths": data, "out": out, "data.cropped": cropped, "data.leave_out": leave_out}
    config = load_config(
        name, parsed_overrides(overrides or ()) | {key: value for key, value in given.items() if value}
    )
    config.require_installed()
    if config.out is None:
        raise typer.BadParameter("name the folder to write, here or as `out` in the config", param_hint="--out")
    return config, config.out


def _report(model: "FewShotModel", out: Path) -> None:
    if (progress := model.progress).best:
        print(f"Trained for {progress.step:,} steps in {progress.seconds / 60:.1f} minutes.", end=" ")
        print(f"Kept round {progress.best.round}, with a validation EER of {progress.best.eer:.1%}.")
    print_cache_notice()
    if (out / "model.json").exists():
        print(printable(f"Use the model with: fewpad register SUPPORT --model {out.absolute()}"))
    else:
        print(f"A registry cannot use it: {model.why_no_registry or 'the data lacks bona fide photos or attacks'}.")
        print(printable(f"Measure it with: fewpad benchmark DATA --methods {out.absolute()} --out FOLDER"))


def fit(
    data: Annotated[list[Path], typer.Argument(help="Country folders, CSV manifests or DLC-2021.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    recipe: Annotated[str, typer.Option(help="Whose backbones and views to use: default or fast.")] = "default",
    cropped: Cropped = False,
    standalone: Annotated[
        bool,
        typer.Option("--standalone", help="Use nothing that fewpad's authors fitted. The model then needs crops."),
    ] = False,
    leave_out: Annotated[list[str] | None, typer.Option(help="A country to keep unseen. May be repeated.")] = None,
) -> None:
    """Fit a model on your own labelled photos."""
    from fewpad.learning.fit import fit as fit_folders

    if standalone and not cropped:
        raise typer.BadParameter("there is no card finder then, so give crops and --cropped", param_hint="--standalone")
    model = fit_folders(data, out, recipe=recipe, cropped=cropped, standalone=standalone, leave_out=leave_out or ())
    domains = model.fitted_photos.fitted_on
    count = sum(sum(classes.values()) for classes in domains.values())
    print(f"Fitted on {count} photos of {len(domains)} countries.")
    print_cache_notice()
    print(printable(f"Use the model with: fewpad register SUPPORT --model {out.absolute()}"))
