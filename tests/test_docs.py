import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import NORTH, SOUTH, STRANGER, photo, save
from PIL import Image
from small_data import write_collection

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.learning.config import Config
from fewpad.learning.config_files import load_config

ROOT = Path(__file__).parent.parent


def run_examples(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    names = {}
    exec("\n".join(examples), names)
    return names


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for holder in range(2):
        save(photo(NORTH, holder), Path(f"support/estonia/bona_fide/{holder}.jpg"))
        save(photo(SOUTH, holder), Path("ab"[holder] + ".jpg"))
        save(photo(SOUTH, holder, "screen"), Path("cd"[holder] + ".jpg"))
        save(photo(STRANGER, holder), Path("ef"[holder] + ".jpg"))
        save(photo(NORTH, 5 + holder), Path(("upload.jpg", "second.jpg")[holder]))
    draw_card(4).save("artwork.png")


@pytest.mark.usefixtures("empty")
@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_the_quickstart(page):
    assert run_examples(page)["verdict"].country == "estonia"


def test_registering_and_checking():
    run_examples("docs/registering.md")
    with fewpad.Registry("registry") as registry:
        assert [country.name for country in registry.countries()] == ["chile", "estonia", "latvia"]
    names = run_examples("docs/checking.md")
    assert names["design"] == names["verdict"].country == "estonia"
    assert isinstance(names["picture"], Image.Image)
    assert (names["document"].document, names["card"].width > names["card"].height) == ("estonia", True)
    assert "the real card" in run_examples("docs/explanations.md")["words"]
    assert run_examples("docs/composites.md")["verdict"].region is None


def test_thresholds_maintenance_and_deployment(empty, capsys):
    empty.register_country("support/estonia")
    save(photo(NORTH, 7), Path("labelled/estonia/bona_fide/a.jpg"))
    save(photo(NORTH, 7, "screen"), Path("new-attack.jpg"))
    run_examples("docs/thresholds.md")
    assert "58 more bona_fide photos" in capsys.readouterr().out
    assert run_examples("docs/maintenance.md")["erased"].shots == {"estonia": 1}
    assert run_examples("docs/deployment.md")["verdict"].country == "estonia"


def test_training_and_benchmarks():
    assert run_examples("docs/benchmarks.md")["rates"]["bpcer10"] == pytest.approx(1 / 3)
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    for text in re.findall(r"```toml\n(.*?)```", page, re.DOTALL):
        Path("mine.toml").write_text(text)
        assert load_config("mine.toml") != Config()
    keys = {key for name, section in Config() if name != "out" for key, _ in section} - {"sets"}
    assert {key for key in keys if f"`{key}`" not in page} == set()
    pytest.importorskip("learn2learn")
    write_collection(Path("labelled"))
    names = run_examples("docs/training.md")
    assert names["labels"].tolist()[:6] == [0, 0, 1, 1, 2, 2]
    assert names["logits"].shape == (9, 3)


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_the_tutorial(monkeypatch):
    import timm

    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *_, **options: create("test_resnet", **options))
    write_collection(Path("labelled"), ["chile", "peru"], ("bona_fide", "screen"), subjects=8, each=1)
    names = run_examples("docs/tutorial.md")
    assert names["table"][["method", "unseen"]].to_numpy().tolist()[:2] == [["mine", True], ["fast", True]]
    assert names["table"].eer[0] < 0.2
    assert Image.open("det.png").format == "PNG"
    assert (names["verdict"].country, names["again"].head.size) == ("estonia", 32)


def test_the_site_builds_with_every_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-s", "-q", "-d", tmp_path / "site"], cwd=ROOT, check=True)
    assert "switch_model" in (tmp_path / "site/api/index.html").read_text(encoding="utf-8")
