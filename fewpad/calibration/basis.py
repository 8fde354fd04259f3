"""The basis: a digest of everything that a country's scores depend on. Scores compare only within one basis."""

import hashlib
from collections.abc import Iterable

# Raise it with any change of the code that moves a score. That makes users' calibrations stale, as it should.
# tests/test_golden_scores.py fails until you do.
SCORING_VERSION = 1


def basis_of(fingerprint: str, refit: str, shot_digests: Iterable[str]) -> str:
    parts = [str(SCORING_VERSION), fingerprint, refit, *sorted(shot_digests)]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]
