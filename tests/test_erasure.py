"""An erasure reaches every copy of a photo that fewpad made."""

import numpy as np
import pytest
from conftest import NORTH, photo
from databases import location, on_sqlite, sql  # noqa: F401
from pictures import encoded
from PIL import Image

import fewpad
from benchmarks.made_up import made_up
from fewpad.data.cache import cached
from fewpad.locations import feature_folder

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")

PHOTOS = [made_up(0, "bona_fide", seed) for seed in range(3)]


def test_a_photo_that_was_also_registered_without_its_id_goes_too(empty):
    empty.register_country(PHOTOS, "c")
    empty.register_country(PHOTOS[:2], "elsewhere")
    empty.register_country({"bona_fide": dict(zip("abc", PHOTOS, strict=True))}, "c", replace=True)
    erased = empty.erase("a")
    assert (erased.shots, erased.anonymous_shots) == ({"c": 2, "elsewhere": 1}, {"c": 2, "elsewhere": 1})
    assert empty.rollback("c", 1).shots == {"bona_fide": 2}
    assert sql(empty, "SELECT id FROM shots ORDER BY id") == [(2,), (3,), (5,), (7,), (8,)]
    assert empty.erase(country="c", shots=[2]).shots == {"c": 2}
    assert sql(empty, "SELECT id FROM shots ORDER BY id") == [(3,), (5,), (8,)]


@on_sqlite
def test_so_does_one_in_the_history_that_was_saved_anew(empty):
    saved_anew = encoded(Image.fromarray(photo(NORTH, 0)), "JPEG", quality=100, subsampling=0)
    empty.register_country([photo(NORTH, 0), photo(NORTH, 1)], "c")
    empty.register_country({"bona_fide": {"a": saved_anew, "b": photo(NORTH, 1)}}, "c", replace=True)
    assert empty.erase("a").shots == {"c": 2}
    assert empty.rollback("c", 1).shots == {"bona_fide": 1}


def test_a_held_or_repeated_photo_takes_the_id_that_it_comes_with(empty):
    empty.register_country({"bona_fide": {None: PHOTOS, "a": PHOTOS[0]}}, "c")
    empty.add_shots("c", [PHOTOS[1]], subject="b")
    with pytest.raises(fewpad.SupportError, match="is shot 2, which has another subject id"):
        empty.add_shots("c", [PHOTOS[1]], subject="c")
    assert [empty.erase(subject).shots for subject in "abc"] == [{"c": 1}, {"c": 1}, {}]


@on_sqlite
def test_cached_features_go_even_if_the_registry_never_held_the_subject(empty):
    cached("a photo", lambda: {"features": np.ones(3)})
    (notes := feature_folder() / "notes.txt").write_text("not fewpad's")
    empty.erase("only in the training data")
    assert list(feature_folder().iterdir()) == [notes]
