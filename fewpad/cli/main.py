"""The `fewpad` command."""

import io
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

import fewpad
from fewpad.cli import cases, checks, countries, demo, evaluation, maintenance, serve, training
from fewpad.cli.output import printable
from fewpad.extras import naming_extras, needing

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
command: Callable[..., None]
app.command()(demo.demo)
app.command()(countries.register)
app.command()(checks.check)
app.command()(checks.check_document)
app.command()(checks.identify)
app.command()(checks.rectify)
app.command()(serve.serve)
app.command("list")(countries.list_countries)
app.command()(countries.show)
app.command()(countries.remove)
for command in (
    countries.add_shots,
    countries.shots,
    countries.remove_shots,
    countries.rename,
    countries.set_document,
    countries.history,
    countries.rollback,
    countries.calibrate,
    countries.set_threshold,
    countries.set_review_band,
):
    app.command(rich_help_panel="Changing a country")(command)
for command in (
    cases.cases,
    cases.review_queue,
    cases.label,
    cases.propose,
    cases.dry_run,
    cases.discover,
    cases.register_group,
    cases.report,
    cases.retention,
    cases.expire_cases,
):
    app.command(rich_help_panel="Learning from cases")(command)
for command in (
    maintenance.doctor,
    maintenance.erase,
    maintenance.refit,
    maintenance.backup,
    maintenance.pack,
    maintenance.switch_model,
    maintenance.export,
):
    app.command(rich_help_panel="Maintenance")(command)
app.command("import", rich_help_panel="Maintenance")(maintenance.import_countries)
for command in (training.fit, training.train, training.tune, evaluation.benchmark):
    app.command(rich_help_panel="Training and evaluation")(needing("train", f"fewpad {command.__name__}")(command))
app.command(rich_help_panel="Training and evaluation")(evaluation.metrics)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fewpad {fewpad.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Tell photos of real ID cards from prints, screens and other presentation attacks."""


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(printable(f"fewpad: warning: {message}"), file=sys.stderr)
        try:
            with naming_extras("This command"):
                app(prog_name="fewpad")
        except (fewpad.FewpadError, OSError) as error:
            print(printable(f"fewpad: {error}"), file=sys.stderr)
            sys.exit(checks.ERROR)
        except Exception:  # Python would exit with 1, which means an attack here
            traceback.print_exc()
            sys.exit(checks.ERROR)
