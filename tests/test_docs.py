import re
from pathlib import Path

import pytest
from conftest import NORTH, SOUTH, STRANGER, photo, save
from PIL import Image

import fewpad
from fewpad.data.drawn_cards import draw_card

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
def test_the_readme():
    assert run_examples("README.md")["verdict"].country == "estonia"


def test_registering_and_checking():
    run_examples("docs/registering.md")
    with fewpad.Registry("registry") as registry:
        assert [country.name for country in registry.countries()] == ["chile", "estonia", "latvia"]
    names = run_examples("docs/checking.md")
    assert names["design"] == names["verdict"].country == "estonia"
    assert isinstance(names["picture"], Image.Image)
