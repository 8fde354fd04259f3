"""The multimodal paper's experiments (arXiv 2606.06966), at its full settings and with its searches.

python -m experiments.multimodal_paper densenet|siglip|zero-shot|generative|discriminative|all DATA --train-on COUNTRY

DATA has bona fide, print, screen and composite photos (the paper calls the last "border") of several countries.
The paper's are private, so its figures appear in rows of their own, unless a country has one of its names.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from experiments.paper_figures import print_beside, run
from fewpad.data.collection import read_collection
from fewpad.data.splits import split_subjects
from fewpad.evaluation import benchmark
from fewpad.evaluation.protocols import folds_of
from fewpad.learning.config_files import parsed_overrides
from fewpad.metrics import FIGURES

EXPERIMENTS = {
    "densenet": ("densenet",),
    "siglip": ("siglip",),
    **{form: (f"smolvlm-{form}", f"smolvlm-large-{form}") for form in ("zero-shot", "generative", "discriminative")},
}
TEST_SHARE, VALIDATION_SHARE = 0.2, 0.25  # so that the training country is split 60, 20, 20
PAPER_COUNTRIES = ("chile", "mexico", "poland", "portugal", "spain")  # the last three are synthetic
PAPER = {  # tables II and III: EER, BPCER10, BPCER20 and BPCER100 of each country
    "densenet": "2.21 0.51 0.68 7.77, 36.77 63.47 74.95 88.82, 23.58 48.97 63.35 84.63, "
    "41.52 69.56 83.05 95.86, 36.38 63.39 75.76 94.98",
    "siglip": "0.85 0 0 0.43, 9.17 8.38 15.37 34.43, 20.97 35.76 53.10 88.57, "
    "19.31 74.19 93.30 99.90, 49.04 100 100 100",
    "smolvlm-zero-shot": "50.46 90.78 95.30 99.15, 41.78 74.85 84.93 97.11, 61.25 98.32 99.51 100, "
    "49.70 95.47 98.23 99.51, 44.82 84.24 93.20 98.82",
    "smolvlm-large-zero-shot": "45.26 85.22 91.12 97.36, 22.39 39.80 54.23 90.55, 51.21 96.06 99.11 99.90, "
    "17.60 38.03 65.71 93.50, 16.15 26.80 41.18 73.99",
    "smolvlm-generative": "1.96 0.17 0.68 6.23, 25.88 56.86 66.61 89.52, 26.98 95.99 99.80 100, "
    "75.69 100 100 100, 88.76 100 100 100",
    "smolvlm-large-generative": "0.93 0.34 0.34 0.76, 5.99 4.24 7.48 16.46, 24.82 69.63 85.23 96.72, "
    "28.82 99.33 99.90 99.90, 30.62 99.80 99.90 100",
    "smolvlm-discriminative": "25.02 56.70 74.85 91.63, 39.79 64.34 72.82 81.05, 24.46 62.95 80.04 94.97, "
    "9.66 8.87 22.84 53.69, 35.49 82.07 89.37 97.40",
    "smolvlm-large-discriminative": "17.08 30.03 45.69 77.71, 19.29 35.66 46.63 64.59, 32.57 83.39 93.89 99.11, "
    "20.02 71.15 87.15 99.31, 32.93 82.59 92.37 99.21",
}


def paper_figures(method: str) -> dict[str, dict[str, float]]:
    rows = zip(PAPER_COUNTRIES, PAPER[method].split(","), strict=True)
    return {country: dict(zip(FIGURES, map(float, row.split()), strict=True)) for country, row in rows}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[*EXPERIMENTS, "all"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--train-on", required=True, help="the country that plays Chile's part")
    parser.add_argument("--out", type=Path, default=Path(".work/multimodal-paper"))
    parser.add_argument("--cropped", action="store_true")
    parser.add_argument("--no-large", action="store_true", help="leave out the 2.2B model")
    parser.add_argument("--set", action="append", default=[], help="for a smaller run, as in search.trials=2")
    args = parser.parse_args(arguments)
    args.out /= args.experiment

    labelled = read_collection(args.data, cropped=args.cropped)
    photos = [replace(photo, label="composite") if photo.label == "border" else photo for photo in labelled]
    (fold,) = folds_of(photos, [args.train_on])
    training, held_out = split_subjects(fold.training, TEST_SHARE, seed=0)
    validation = {"validation.share": VALIDATION_SHARE, "validation.most_per_class": len(photos)}
    names = PAPER if args.experiment == "all" else EXPERIMENTS[args.experiment]
    results = benchmark(
        replace(fold, training=training, test=held_out + fold.test),
        [name for name in names if not (args.no_large and "large" in name)],
        shots=1,  # these systems take none, but a few-shot method can be added
        overrides=validation | parsed_overrides(args.set),
        tune=True,
        out=args.out,
    )
    for method in results.methods:
        theirs, rows = paper_figures(method), {}
        for cell in results.of(method):
            name = cell.country + (", other subjects" if cell.country == args.train_on else "")
            rows[name] = cell.summary, theirs.pop(cell.country.casefold(), {})
        print_beside(method, rows | {f"{c}, the paper's": (None, row) for c, row in theirs.items()}, FIGURES)


if __name__ == "__main__":
    run(main)
