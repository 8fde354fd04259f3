"""Every system beside fewpad's recipes, on a small budget: `python -m benchmarks.systems DATA --out FOLDER`.

DATA holds `recapture/`. All learn from the same few photos of three cameras, and are measured on two others.
"""

import argparse
import json
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from fewpad.data.collection import read_collection
from fewpad.data.photos import thinned
from fewpad.detector.model import RUN_FILE
from fewpad.evaluation.methods import REFITTED, Source, method_of
from fewpad.evaluation.protocols import Fold, folds_of
from fewpad.evaluation.runner import benchmark, model_folder
from fewpad.evaluation.summary import in_percent
from fewpad.learning.config_files import load_config
from fewpad.learning.saving.folder import MERGED_FOLDER
from fewpad.learning.saving.runs import Run

TRAINING_CAMERAS, TEST_CAMERAS = ("camera_c", "camera_d", "camera_e"), ("camera_a", "camera_b")
TRAINING_PER_CLASS, TEST_PER_CLASS = 10, 20
ONE_VIEW: dict[str, object] = {"backbone.split_images": False}
SMALL = ONE_VIEW | {"backbone.name": "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"}
# The paper's rates are for 25,000 photos and 30 epochs. A few dozen steps at those would move nothing.
SHORT_LORA = SMALL | {"training.rounds": 3, "training.accumulation": 2, "training.learning_rate": 2e-4}
SHORT_LORA |= {"training.head_learning_rate": 2e-3}
TUNED_STATE = "smolvlm-tuned-prototypical"
SYSTEMS: dict[str, dict[str, object]] = {
    "default-refit": {},
    "fast-refit": {},
    "clip-zero-shot": {},
    "clip-large-zero-shot": {},
    "densenet": {"training.rounds": 4, "training.batch_size": 8, "training.learning_rate": 2e-4, "validation.every": 2},
    "siglip-frozen": {"view.side": 224},
    "smolvlm-zero-shot": ONE_VIEW,
    "smolvlm-generative": SHORT_LORA,
    "smolvlm-discriminative": SHORT_LORA,
    "smolvlm-prototypical": SMALL,
    TUNED_STATE: SMALL,
}


def source_of(name: str, fold: Fold, out: Path) -> Source:
    if name != TUNED_STATE:
        return name if name in REFITTED else load_config(name, SYSTEMS[name])
    tuned = model_folder(out, "smolvlm-discriminative", fold) / MERGED_FOLDER
    return load_config("smolvlm-prototypical", SYSTEMS[name] | {"backbone.name": str(tuned)})


def measured_cost(name: str, fold: Fold, out: Path) -> tuple[float, float]:
    """Core-seconds a photo with nothing cached, and the peak in GB. It runs in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEWPAD_FEATURE_CACHE"] = scratch
        scorer, times = (
            method_of(source_of(name, fold, out)).prepare(fold.training, model_folder(out, name, fold), 0),
            [],
        )
        for photo in fold.test[:2]:
            start = time.process_time()
            list(scorer.embed([photo]))
            times.append(time.process_time() - start)
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def cost_of(name: str, fold: Fold, out: Path) -> list[float]:
    path = out / "scores" / name / "cost.json"
    if not path.exists():
        # Forked from a small server, since a child's peak would otherwise start at its parent's.
        with ProcessPoolExecutor(1, get_context("forkserver")) as child:
            path.write_text(json.dumps(child.submit(measured_cost, name, fold, out).result()))
    return list(json.loads(path.read_text()))


def budget_of(folder: Path) -> str:
    progress = Run.load(folder).progress if (folder / RUN_FILE).exists() else None
    if progress is None:
        return "a fit"
    return f"{progress.step} steps, {progress.seconds / 60:.0f} min" if progress.step else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    args = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("forkserver")) as child:
        child.submit(os.getpid).result()  # starts the server while this process is small
    (whole,) = folds_of(read_collection(args.data / "recapture", cropped=True), TRAINING_CAMERAS, TEST_CAMERAS)
    fold = Fold(whole.name, thinned(whole.training, TRAINING_PER_CLASS), whole.test)
    print(
        "| System | EER | BPCER10 | BPCER20 | BPCER100 | Seconds a photo | Memory, GB | Training |\n" + "|---" * 8 + "|"
    )
    for name in args.only:
        method = {name: source_of(name, fold, args.out)}
        mean = benchmark(fold, method, most_per_class=TEST_PER_CLASS, out=args.out).unseen_mean(name)
        assert mean
        bounds = " | ".join(f"{100 * rate:.0f}" for figure, rate in mean.figures.items() if figure != "eer")
        seconds, memory = cost_of(name, fold, args.out)
        budget = budget_of(model_folder(args.out, name, fold))
        print(
            f"| `{name}` | {in_percent(mean, 'eer')} | {bounds} | {seconds:.1f} | {memory:.1f} | {budget} |", flush=True
        )
    sources = {name: source_of(name, fold, args.out) for name in args.only}
    benchmark(fold, sources, most_per_class=TEST_PER_CLASS, out=args.out)


if __name__ == "__main__":
    main()
