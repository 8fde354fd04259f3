import json
import stat
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from databases import location, on_sqlite  # noqa: F401
from safetensors.numpy import load, save

import fewpad
from benchmarks.made_up import fast_model, made_up, support
from fewpad.storage.shots import StoredShot
from fewpad.storage.store import create_store


@pytest.fixture
def export(tmp_path):
    with fewpad.Registry(tmp_path / "source", "fast") as source:
        for design in range(2):
            source.register_country(support(design), f"c{design}")
        source.calibrate("c1", [made_up(1, "bona_fide", seed) for seed in range(20, 32)], bpcer=0.3, force=True)
        source.export(tmp_path / "all.fewpad")
    return tmp_path / "all.fewpad"


def test_countries_arrive_whole(export, empty, tmp_path):
    assert [country.name for country in empty.import_countries(export, ["c1"])] == ["c1"]
    with pytest.raises(fewpad.SupportError, match="'c1' is registered already"):
        empty.import_countries(export)
    assert len(empty.countries()) == 1
    empty.import_countries(export, replace=True)
    probes = [made_up(design, "screen", 50) for design in range(2)]
    with fewpad.Registry(tmp_path / "source") as source:
        assert (empty.countries(), list(empty.check_many(probes))) == (
            source.countries(),
            list(source.check_many(probes)),
        )
        with pytest.raises(fewpad.RegistryError, match="exists already"):
            source.export(export)
    assert empty.erase("0-1").shots == {"c0": 2}
    assert not stat.S_IMODE(export.stat().st_mode) & 0o077


@on_sqlite
@pytest.mark.parametrize("preset", ["fast", None])
def test_an_export_carries_a_model_that_no_release_ships(empty, preset, cli, tmp_path):
    model = replace(fast_model(), settings=fast_model().settings.model_copy(update={"name": "unshipped"}))
    create_store(tmp_path / "source", preset, model)
    *shots, probe = (replace(made_up(0, "bona_fide", seed), model=model.fingerprint) for seed in range(4))
    with fewpad.Registry(tmp_path / "source") as source:
        source.register_country(shots, "c")
        source.export(export := tmp_path / "c.fewpad")
        expected = source.check(probe)
    assert cli("import", export, "--registry", tmp_path / "new")[0] == 0
    with fewpad.Registry(tmp_path / "new") as new:
        assert new.check(probe) == expected
    if preset:
        empty.import_countries(export)
        assert empty.check(probe) == expected
    else:  # a registry that was made for a preset never takes some other model
        with pytest.raises(fewpad.ModelError, match="new registry with `fewpad import`"):
            empty.import_countries(export)


def with_features(**changes):
    """A forger who also mends the digest."""

    def change(manifest, members):
        features = load(members["shots/1/0.safetensors"])
        members["shots/1/0.safetensors"] = content = save(
            {k: v for k, v in (features | changes).items() if v is not None}
        )
        manifest["countries"][1]["shots"][0]["digest"] = StoredShot("bona_fide", None, content).digest

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(format_version=4), "newer fewpad"),
        (lambda manifest, _: manifest.update(model="other"), "another model"),
        (lambda _, members: members.update({"model/model.json": members["model/model.json"] + b" "}), "another model"),
        (lambda manifest, _: manifest["model_files"].append("../absent"), "no item named"),
        (lambda manifest, _: manifest["countries"][1].update(name="c0"), "names are not valid"),
        (lambda manifest, _: manifest["countries"][1].update(name="a\x1b[2J"), "printable"),
        (
            lambda manifest, _: manifest["countries"][1]["settings"]["calibration"].update(threshold=-1),
            "greater than or equal",
        ),
        (lambda manifest, _: manifest["countries"][1]["shots"][7].update(label="bona_fide"), "match its digest"),
        (lambda _, members: members.pop("shots/1/7.safetensors"), "no item named"),
        (lambda _, members: members.update({"shots/1/0.safetensors": bytes(5_000_000)}), "too large"),
        (with_features(texture=np.zeros(3, np.float32)), "texture has the wrong shape"),
        (with_features(tile_odds=np.array([np.nan], np.float32)), "tile_odds has the wrong shape or values"),
        (with_features(layout=np.ones((2, 4032), np.float16)), "not a unit vector"),
        (with_features(colour=None), "wrong class or features"),
    ],
)
@on_sqlite
def test_a_hostile_file_is_refused_before_anything_is_written(export, empty, change, cause):
    with zipfile.ZipFile(export) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(manifest := json.loads(members.pop("manifest.json")), members)
    with zipfile.ZipFile(export, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    before = (empty.path / "registry.sqlite").read_bytes()
    with pytest.raises(fewpad.FewpadError, match=rf"(?s)all\.fewpad.*{cause}"):
        empty.import_countries(export)
    assert (empty.path / "registry.sqlite").read_bytes() == before


@on_sqlite
def test_random_damage_is_refused_or_harmless(export, empty):
    whole, rng, refused = export.read_bytes(), np.random.default_rng(0), 0
    expected = empty.import_countries(export)
    for trial in range(150):
        place = int(rng.integers(len(whole) - 6000 if trial % 3 else 0, len(whole)))  # mostly in the directory
        export.write_bytes(whole[:place] + (rng.bytes(4) + whole[place + 4 :] if trial % 5 else b""))
        try:
            empty.import_countries(export, replace=True)
        except fewpad.RegistryError:
            refused += 1
        assert empty.countries() == expected
    assert refused > 100
