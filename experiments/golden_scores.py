"""Pin the scores of a few drawn photos: `python -m experiments.golden_scores` writes `tests/golden/scores.json` anew.

A calibration holds only for the scores that it was made on, so code that moves a score must raise `SCORING_VERSION`.
This refuses to pin other scores for a model unless that version has risen or the model's fingerprint has changed.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import fewpad
from fewpad.calibration import basis

# The photos are files, so that a change to the code that drew them moves no score.
FOLDER = Path(__file__).parent.parent / "tests/golden"
SCORES = FOLDER / "scores.json"
# Each model's tolerance, in score. Without AVX and ONNX Runtime's fused kernels, `fast-2` moved by up to 0.0001 and
# `default-2` by 0.007. So the frozen edition, which only code can move, is held tightly, and today's presets loosely.
MODELS = {"fast-2": 0.002, "fast": 0.015, "default": 0.015}

Pinned = dict[str, Any]  # scoring_version, fingerprint, and under `scores` each query's score and threshold


def measured(model: str) -> Pinned:
    """From the files to verdicts: for each framing, with attack shots and without."""
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, model) as registry:
        support = {label: registry.embed(FOLDER / "support" / label) for label in ("bona_fide", "screen")}
        names = ("bona_fide", "screen", "print")
        queries = dict(zip(names, registry.embed([FOLDER / f"{name}.jpg" for name in names]), strict=True))
        crop = np.asarray(Image.open(FOLDER / "crop.jpg"))
        queries["crop"], queries["patch"] = registry.embed([crop, crop[192:288, 332:428]], cropped=True)
        scores = {}
        for name, shots in (("both classes", support), ("bona fide alone", {"bona_fide": support["bona_fide"]})):
            with warnings.catch_warnings(action="ignore", category=fewpad.SupportWarning):
                registry.register_country(shots, "drawn", replace=True)
            for query, embedding in queries.items():
                verdict = registry.check(embedding, country="drawn", verify_type=False)
                scores[f"{query}, {name}"] = [round(value or 0, 5) for value in (verdict.score, verdict.threshold)]
        return {"scoring_version": basis.SCORING_VERSION, "fingerprint": registry.model.fingerprint, "scores": scores}


def moved(old: Pinned, new: Pinned, tolerance: float) -> list[str]:
    return [
        f"{query}: {old['scores'][query]} is now {figures}"
        for query, figures in new["scores"].items()
        if query in old["scores"] and not np.allclose(figures, old["scores"][query], rtol=0, atol=tolerance)
    ]


def repinned(old: Pinned | None, new: Pinned, tolerance: float) -> Pinned:
    """Scores within the tolerance keep their old figures, so that small steps cannot add up unnoticed."""
    if not old or new["scoring_version"] > old["scoring_version"] or new["fingerprint"] != old["fingerprint"]:
        return new
    if changes := moved(old, new, tolerance):
        sys.exit("\n  ".join(["Raise SCORING_VERSION in fewpad/calibration/basis.py, since scores moved:", *changes]))
    return old | {"scores": {query: old["scores"].get(query, figures) for query, figures in new["scores"].items()}}


def main() -> None:
    old = json.loads(SCORES.read_text(encoding="utf-8"))
    new = {model: repinned(old.get(model), measured(model), tolerance) for model, tolerance in MODELS.items()}
    SCORES.write_text(json.dumps(new, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
