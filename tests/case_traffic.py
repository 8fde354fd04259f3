"""Uploads for the tests of cases."""

import time
from functools import cache

import fewpad
from benchmarks.made_up import made_up, support

DAY = 86_400
DESIGN = 7


def with_made_up_country(registry, name="estonia", design=DESIGN):
    registry.register_country(support(design, labels=("bona_fide",)), name)
    return registry


@cache
def upload(number, label="bona_fide", design=DESIGN):
    return made_up(design, label, 100 + number)


def send(registry, count, label="bona_fide", design=DESIGN, start=0):
    """One case each of new subjects. Returns the true labels, by reference."""
    references = {f"{label}-{design}-{number}": number for number in range(start, start + count)}
    for reference, number in references.items():
        registry.check(upload(number, label, design), case=reference, subject=f"holder of {reference}")
    return dict.fromkeys(references, label)


def references(cases):
    return sorted(case.reference for case in cases)


def wait_days(monkeypatch, days):
    later = time.time() + days * DAY
    monkeypatch.setattr("fewpad.storage.cases.time", type("Clock", (), {"time": lambda: later}))


def reopened(registry):
    return fewpad.Registry(registry.path, create=False)
