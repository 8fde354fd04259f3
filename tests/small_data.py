"""Small labelled collections that a tiny network can learn in seconds: attacks are striped."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from fewpad.data.photos import LabelledPhoto
from fewpad.learning.config_files import load_config

TINY = {
    "backbone.name": "test_resnet",
    "backbone.pretrained": False,
    "view.side": 32,
    "data.cropped": True,
    "episodes.shots": 2,
    "episodes.queries": 2,
    "training.rounds": 2,
    "training.steps": 8,
    "training.batch_size": 8,
    "training.learning_rate": 3e-3,
}
TINY_OPTIONS = [f"--set={key}={json.dumps(value)}" for key, value in TINY.items()]


def tiny(name, **overrides):
    return load_config(name, TINY | {key.replace("__", "."): value for key, value in overrides.items()})


def patch(label, seed, size=(32, 32)):
    rng = np.random.default_rng(seed)
    pixels = rng.normal(rng.uniform(110, 140, 3), 8, (*size, 3))
    stripes = {"screen": np.arange(size[1]) % 4 < 2, "print": (np.arange(size[0]) % 4 < 2)[:, None]}
    stripes["composite"] = stripes["screen"] & stripes["print"]
    return (pixels + 70 * (np.asarray(stripes.get(label, 0.5))[..., None] - 0.5)).clip(0, 255).astype(np.uint8)


def write_collection(root, countries="abc", labels=("bona_fide", "print", "screen"), subjects=6, each=2):
    places = [(c, label, s, n) for c in countries for label in labels for s in range(subjects) for n in range(each)]
    for seed, (country, label, subject, number) in enumerate(places):
        path = root / country / label / f"s{subject}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(patch(label, seed)).save(path)
    return root


def write_dlc2021(root, types, documents=6):
    """Each frame's card is a patch in a grey scene, and one annotated frame of each clip is absent."""
    labels = {"or": "bona_fide", "cc": "print", "re": "screen"}
    shape = {"all_points_x": [8, 56, 56, 8], "all_points_y": [8, 8, 40, 40]}
    regions = [{"region_attributes": {"field_name": "doc_quad"}, "shape_attributes": shape}]
    clips = [
        (country, f"{n:02}.{code}0001", labels[code]) for country in types for n in range(documents) for code in labels
    ]
    for seed, (country, clip, label) in enumerate(clips):
        frame = np.full((48, 64, 3), 128, np.uint8)
        frame[8:40, 8:56] = patch(label, seed, (32, 48))
        for folder in (f"images/{country}/{clip}", f"annotations/{country}"):
            (root / "clips" / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(root / f"clips/images/{country}/{clip}/000001.jpg", quality=95)
        entries = {name: {"filename": name, "regions": regions} for name in ("000001.jpg", "000002.jpg")}
        (root / f"clips/annotations/{country}/{clip}.json").write_text(json.dumps({"_via_img_metadata": entries}))
    return root


def listed(country, subjects_by_class, each=1):
    """Photos that exist only as labels."""
    return [
        LabelledPhoto(Path(f"{country}/{label}/{subject}/{number}"), country, label, str(subject))
        for label, subjects in subjects_by_class.items()
        for subject in subjects
        for number in range(each)
    ]
