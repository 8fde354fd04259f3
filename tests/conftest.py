import os
import sys
from functools import cache

import pytest
from PIL import Image
from small_data import write_collection

import fewpad
from benchmarks import postgres_server
from fewpad.cli.main import run
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.detector.embedding import embed
from fewpad.imaging.geometry import rectified
from fewpad.loading import load_model

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, and torch's threads collapse on a busy core

NORTH, SOUTH, STRANGER = 1, 3, 2  # designs
PRESENTATIONS = ("bona_fide", "print", "screen")


@cache
def frame(design, holder, presentation="bona_fide"):
    """A simulated photo and the card's corners. Holders 0 to 3 are for support sets."""
    pixels, quad = photograph(draw_card(design, holder), presentation, seed=100 * design + holder)
    pixels.flags.writeable = False
    return pixels, quad


def photo(design, holder, presentation="bona_fide"):
    return frame(design, holder, presentation)[0]


def crop(design, holder, presentation="bona_fide"):
    return rectified(*frame(design, holder, presentation), (760, 480))


@cache
def fast_model():
    return load_model("fast")


@cache
def embedded(design, holder, presentation="bona_fide"):
    return embed(fast_model(), photo(design, holder, presentation))


def shots(design, presentations=PRESENTATIONS):
    return {label: [embedded(design, holder, label) for holder in range(4)] for label in presentations}


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **({"format": "JPEG", "quality": 95} | options))
    return path


@pytest.fixture(autouse=True)
def _scratch_default_registry(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPAD_REGISTRY", str(tmp_path / "registry"))


@pytest.fixture(autouse=True)
def _scratch_feature_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPAD_FEATURE_CACHE", str(tmp_path / "cache/features"))
    monkeypatch.setattr("fewpad.learning.presets.layout.LAYOUT_DESIGNS", range(200_000, 200_030))


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    return write_collection(tmp_path_factory.mktemp("collection"))


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    if not postgres_server.programs():
        pytest.skip("PostgreSQL's server is not installed")
    with postgres_server.running() as server:
        yield server


@pytest.fixture
def location(tmp_path):
    """Modules that import it from `databases` run on PostgreSQL too."""
    return tmp_path / "registry"


@pytest.fixture
def blank_figures(monkeypatch):
    """Drawing takes most of a small benchmark's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def empty(location):
    with fewpad.Registry(location, model="fast") as registry:
        yield registry


@pytest.fixture
def registry(empty):
    empty.register_country(shots(NORTH), "north")
    empty.register_country(shots(SOUTH, ["bona_fide"]), "south")
    return empty


@pytest.fixture
def cli(capsys, monkeypatch):
    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["fewpad", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            run()
        return (stop.value.code, *capsys.readouterr())

    return invoke
