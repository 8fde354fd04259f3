"""Run a paper's experiment, and print its figures beside ours."""

from collections.abc import Callable, Mapping

from fewpad.errors import FewpadError
from fewpad.evaluation.summary import Summary, in_percent


def print_beside(
    title: str, rows: Mapping[str, tuple[Summary | None, Mapping[str, float]]], figures: tuple[str, ...]
) -> None:
    """Each row has our summary and the paper's percentages, of which some may be missing."""
    print(f"\n| {title} | " + " | ".join(f"{name.upper()}, ours | Paper" for name in figures) + " |")
    print("|---" * (1 + 2 * len(figures)) + "|")
    for name, (ours, paper) in rows.items():
        cells = (f"{in_percent(ours, figure) if ours else ''} | {paper.get(figure, '')}" for figure in figures)
        print(f"| {name} | {' | '.join(cells)} |")


def run(experiment: Callable[[], None]) -> None:
    try:
        experiment()
    except FewpadError as error:
        raise SystemExit(str(error)) from None
