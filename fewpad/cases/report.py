"""A report for a compliance officer, as one HTML file. It holds counts, and names no case or subject."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from string import Template

from fewpad.cases.rates import Trial, rate_name, rates
from fewpad.classes import BONA_FIDE, STANDARD_SPECIES, UNCLEAR
from fewpad.progress import tracked
from fewpad.results import Country
from fewpad.storage.cases import CaseRow, iso_time, now, parts
from fewpad.storage.store import Store

NO_COUNTRY = "No registered design"


@dataclass
class Tally:
    """Of one country's cases."""

    outcomes: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    versions: Counter[tuple[object, ...]] = field(default_factory=Counter)
    reviews: int = 0
    trials: list[Trial] = field(default_factory=list)

    def add(self, row: CaseRow, shot_subjects: set[str | None]) -> None:
        verdict = row.verdict
        self.outcomes[verdict.outcome] += 1
        self.reasons.update(verdict.reasons.keys())
        self.labels[row.label or "none"] += 1
        self.reviews += verdict.review
        if source := verdict.provenance:
            self.versions[source.release, source.model, source.country_version or "none"] += 1
        is_counted = row.is_sampled and row.label not in (None, UNCLEAR) and row.subject not in shot_subjects
        if is_counted and verdict.country:
            is_error = bool(verdict) != (row.label == BONA_FIDE)
            self.trials.append(Trial(str(row.label), row.subject, verdict.score or 0, is_error))


def report(
    store: Store, countries: Mapping[int, Country], condition: str, scope: str, period: str, release: str
) -> str:
    """Of the cases that meet the condition. `countries` each get a section, and any other cases share one."""
    with store.reading():
        ids, retention = store.cases.ids(condition, then="ORDER BY id"), store.cases.retention()
        model = store.header()
        subjects = {subject for (subject,) in store.sql.execute("SELECT DISTINCT subject FROM shots")}
    tallies: dict[int | None, Tally] = {}
    times = []
    for part in tracked(parts(ids), "Counting", "batch"):
        with store.reading():
            rows = store.cases.by_id(part)
        for row in rows:
            tallies.setdefault(row.country if row.country in countries else None, Tally()).add(row, subjects)
            times.append(row.time)
    facts = [
        ("Period", period),
        ("Cases", f"{len(times):,}" + (f", from {iso_time(min(times))} to {iso_time(max(times))}" if times else "")),
        ("Made", f"{iso_time(now())}, by fewpad {release}"),
        ("Today's model", f"{model.preset or 'no preset'} ({model.fingerprint})"),
    ]
    sections = [_section(country, tallies[number]) for number, country in countries.items() if number in tallies]
    return Template(Path(__file__).with_suffix(".html").read_text("utf-8")).substitute(
        scope=escape(scope),
        summary=_table("Summary", (), facts),
        sections="\n".join([*sections, *([_section(None, tallies[None])] if None in tallies else [])]),
        retention=f"Cases that have expired: after {retention.days:g} days, or {retention.labelled_days:g} if labelled."
        f" So counts from more than {retention.days:g} days ago are of labelled cases alone.",
    )


def _section(country: Country | None, tally: Tally) -> str:
    total = tally.outcomes.total()

    def shares(counts: Counter[str]) -> list[tuple[str, str, str]]:
        return [(name, f"{count:,}", f"{count / total:.1%}") for name, count in counts.most_common()]

    versions = ((*version, f"{count:,}") for version, count in tally.versions.items())
    html = [
        f"<h2>{escape(country.name if country else NO_COUNTRY)}</h2>",
        _table("What gave the verdicts", ("Release", "Model", "Country's version", "Cases"), versions),
        _table("Outcomes", ("Outcome", "Cases", "Share"), shares(tally.outcomes)),
        f"<p>{tally.reviews:,} of these were marked for review.</p>",
        _table("Reasons, of which a case may have several", ("Reason", "Cases", "Share"), shares(tally.reasons)),
        _table("Labels", ("Label", "Cases", "Share"), shares(tally.labels)),
    ]
    if country:
        found = rates(tally.trials)
        measured = (
            (
                rate_name(label),
                f"{rate.errors} of {rate.count}",
                f"{rate.value:.1%}",
                f"{rate.low:.1%} to {rate.high:.1%}",
            )
            for label, rate in found.items()
        )
        unmeasured = ", ".join(label for label in (BONA_FIDE, *STANDARD_SPECIES) if label not in found)
        today = [
            ("Threshold", f"{country.threshold:.3f}, from {country.threshold_source}"),
            ("Shots", ", ".join(f"{count} {label}" for label, count in country.shots.items())),
            ("Not measured in this period", unmeasured or "none of the standard classes"),
            ("Seen by neither its shots nor the model", ", ".join(country.uncovered_species) or "no standard species"),
        ]
        html.append(_table("Error rates in the random sample", ("Rate", "Errors", "Share", "95% interval"), measured))
        html.append(_table("The country today", (), today))
    return "\n".join(html)


def _table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    escaped = ([escape(str(cell)) for cell in row] for row in rows)
    body = "".join(
        f'<tr><th scope="row">{first}</th><td>{"</td><td>".join(rest)}</td></tr>\n' for first, *rest in escaped
    )
    if not body:
        return f"<p><strong>{escape(caption)}:</strong> none.</p>"
    return f"<table><caption>{escape(caption)}</caption>\n{f'<tr>{head}</tr>' if head else ''}\n{body}</table>"
