"""Progress of long work, on stderr."""

from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

QUIET_SECONDS = 2


class _Bar(tqdm):  # type: ignore[type-arg]
    def refresh(self, *args: Any, **options: Any) -> None:
        self.delay = 0  # `tqdm.write` draws a bar before its delay is over, and tqdm would then never clear it
        super().refresh(*args, **options)


def tracked(items: Iterable[Item], description: str, unit: str = "photo", total: int | None = None) -> Iterable[Item]:
    """Show a bar once the work has proved slow. `TQDM_DISABLE=1` hides it."""
    return _Bar(items, desc=description, unit=unit, total=total, delay=QUIET_SECONDS, mininterval=1, leave=False)
