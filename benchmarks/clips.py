"""EER a patch and a clip, from a benchmark on `dlc2021-edges`: `python -m benchmarks.clips OUT/scores/METHOD`.

A clip's score is the mean log-odds of its patches. A patch's file name starts with its clip.
"""

import argparse
import math
from pathlib import Path
from statistics import fmean

from fewpad.evaluation.scores import Trial, grouped, read_scores
from fewpad.evaluation.summary import in_percent, summarise


def log_odds(trial: Trial) -> float:
    """Up to a scale. A config's scores are log-odds, with a threshold of 0; a model folder's are their arctangent."""
    return math.tan((trial.score - 0.5) * math.pi) if trial.threshold else trial.score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path)
    patches = [trial for path in sorted(parser.parse_args().scores.glob("*/4-shot.csv")) for trial in read_scores(path)]
    by_clip = grouped(patches, lambda trial: f"{trial.country} {trial.draw} {Path(trial.photo).name.split('_')[0]}")
    clips = [trials[0]._replace(score=fmean(map(log_odds, trials))) for trials in by_clip.values()]
    print(f"EER a patch: {in_percent(summarise(patches), 'eer')}")
    print(f"EER a clip, of {len(patches) / len(clips):.0f} patches on average: {in_percent(summarise(clips), 'eer')}")


if __name__ == "__main__":
    main()
