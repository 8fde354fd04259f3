"""A benchmark's report: one HTML file that needs no other."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import jinja2
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import in_class_order
from fewpad.errors import ImageError
from fewpad.evaluation.cells import Cell
from fewpad.evaluation.plots import det_and_histogram
from fewpad.evaluation.scores import grouped
from fewpad.evaluation.summary import in_percent
from fewpad.files import write_whole
from fewpad.imaging.decode import decode
from fewpad.metrics import FIGURES

TEMPLATE = Path(__file__).with_name("report.html")
WORST_PHOTOS = 6
THUMBNAIL = (160, 160)


def write_report(path: Path, cells: Sequence[Cell], with_images: bool, **context: object) -> None:
    """`with_images` adds the photos that each method got most wrong. `context` goes to the template."""
    classes = in_class_order(label for cell in cells for label in cell.summary.counts)
    template = jinja2.Template(TEMPLATE.read_text(encoding="utf-8"), autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(
        **context,
        figures=FIGURES,
        classes=classes,
        in_percent=in_percent,
        chart=lambda cell: _svg(det_and_histogram(cell.trials, classes[1:])),
        svg=_svg,
        worst=lambda cell: list(_worst_photos(cell)) if with_images else [],
    )
    write_whole(path, page.encode(errors="replace"))


def _worst_photos(cell: Cell) -> Iterator[tuple[str, str]]:
    margins = {}
    for photo, draws in grouped((t for t in cell.trials if not math.isnan(t.score)), lambda trial: trial.photo).items():
        margin = fmean(trial.score - trial.threshold for trial in draws)
        margins[photo, draws[0].label] = margin if draws[0].label == BONA_FIDE else -margin
    for photo, label in sorted((key for key in margins if margins[key] < 0), key=margins.__getitem__)[:WORST_PHOTOS]:
        with suppress(ImageError):  # moved since it was scored
            picture = io.BytesIO()
            ImageOps.contain(Image.fromarray(decode(photo)), THUMBNAIL).save(picture, "JPEG")
            yield _inline("jpeg", picture.getvalue()), f"{label}, {'refused' if label == BONA_FIDE else 'accepted'}"


def _svg(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return _inline("svg+xml", image.getvalue())


def _inline(subtype: str, image: bytes) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(image).decode()}"
