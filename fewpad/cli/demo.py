"""`fewpad demo`."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fewpad
from fewpad.cli.output import Format, Row, print_rows
from fewpad.cli.serve import Port, run_app
from fewpad.extras import EXTRAS, require
from fewpad.progress import tracked

if TYPE_CHECKING:
    from fastapi import FastAPI

    from fewpad.data.simulation import Presentation

DESIGNS = {"northland": 1, "southland": 3}
UNREGISTERED_DESIGN = 2
PRESENTATIONS: "tuple[Presentation, ...]" = ("bona_fide", "print", "screen")
SHOTS = 4
NOTICE = "These cards are fictional and the attacks are simulated. They show how fewpad works, not how accurate it is."


def demo(
    keep: Annotated[Path | None, typer.Option(help="Keep the photos and the registry in this new folder.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Then show guided capture in your browser.")] = False,
    port: Port = 8000,
) -> None:
    """Register two fictional designs in a scratch registry, and check simulated photos against them."""
    if keep and keep.exists():
        raise typer.BadParameter(f"{keep} exists already", param_hint="--keep")
    if serve:
        require("fewpad demo --serve", *EXTRAS["server"])
    print(NOTICE, end="\n\n", flush=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        fewpad.Registry((keep or Path(scratch)) / "registry", "fast") as registry,
    ):
        folder = keep or Path(scratch)
        for name, design in DESIGNS.items():
            shots = [(presentation, holder) for presentation in PRESENTATIONS for holder in range(SHOTS)]
            for presentation, holder in tracked(shots, f"Drawing {name}"):
                _save(folder / "support" / name / presentation / f"{holder}.jpg", design, holder, presentation)
            registry.register_country(folder / "support" / name)
            print(f"Registered {name} from {SHOTS} photos each of: {', '.join(PRESENTATIONS)}.", flush=True)
        print("\nChecking new holders' cards:\n", flush=True)
        columns = ("simulated", "outcome", "score", "threshold", "country", "attack")
        print_rows(_checked_queries(registry, folder / "queries"), columns, Format.TABLE)
        if serve:
            app = capture_demo(registry, folder / "camera")
            print(f"\nOpen http://127.0.0.1:{port}/demo/ in a browser. Ctrl+C stops it.\n", flush=True)
            run_app(app, "127.0.0.1", port)


def capture_demo(registry: "fewpad.Registry", folder: Path) -> "FastAPI":
    """The two designs become the sides of one document, and a new holder's card stands in for the camera."""
    from fewpad.server import Access, Limits, create_app
    from fewpad.server.capture.demo import demo_router

    for side, (name, design) in zip(("front", "back"), DESIGNS.items(), strict=True):
        registry.set_document(name, "demo card", side)
        for presentation in PRESENTATIONS:
            _save(folder / f"{side}-{presentation}.jpg", design, SHOTS + 1, presentation)
    app = create_app(registry, Access(), Limits())
    app.include_router(demo_router(folder))
    return app


def _checked_queries(registry: "fewpad.Registry", folder: Path) -> Iterator[Row]:
    queries = [(name, design, presentation) for name, design in DESIGNS.items() for presentation in PRESENTATIONS]
    queries.append(("unregistered", UNREGISTERED_DESIGN, "bona_fide"))
    for holder, (name, design, presentation) in enumerate(queries, start=SHOTS):
        photo = _save(folder / f"{name}-{presentation}.jpg", design, holder, presentation)
        yield {"simulated": f"{name} {presentation}", **asdict(registry.check(photo))}


def _save(path: Path, design: int, holder: int, presentation: "Presentation") -> Path:
    from PIL import Image

    from fewpad.data.drawn_cards import draw_card
    from fewpad.data.simulation import photograph

    pixels, _ = photograph(draw_card(design, holder), presentation, seed=100 * design + holder)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=92)
    return path
