"""A digest of everything that a country's scores rest on. Scores compare only where it is the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from fewpad.registry.shots import StoredShot

PACKAGE = Path(__file__).parent.parent
SCORING_SOURCES = ("imaging/**/*.py", "detector/**/*.py", "decision/**/*.py", "registry/shots.py")


def code_digest(package: Path) -> str:
    """Of the source itself, since a version number that is raised by hand gets forgotten."""
    paths = sorted((path for pattern in SCORING_SOURCES for path in package.glob(pattern)), key=Path.as_posix)
    return _digest(path.read_text(encoding="utf-8") for path in paths)


def basis_of(fingerprint: str, refit: str, shots: Iterable[StoredShot]) -> str:
    return _digest([CODE, fingerprint, refit, *sorted(shot.digest for shot in shots)])


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


CODE = code_digest(PACKAGE)  # at import, so that it is of the code that runs even if an upgrade replaces the files
