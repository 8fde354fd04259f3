"""What every answer passes through: safety headers, and metrics. No label holds a caller's own text."""

import threading
import time
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewpad.results import Outcome, Verdict
from fewpad.server.limits import Intake

POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
MAX_COUNTRIES = 100  # that get their own label. Each adds about 40 time series
SCORE_BUCKETS = [step / 10 for step in range(11)]


class Metrics:
    def __init__(self, intake: Intake) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("fewpad_requests", "Requests", ["operation", "status"], registry=registry)
        self.seconds = Histogram("fewpad_request_seconds", "Time to answer", ["operation"], registry=registry)
        self._verdicts = Counter("fewpad_verdicts", "Verdicts", ["country", "outcome"], registry=registry)
        self._reasons = Counter("fewpad_reasons", "Reasons given in verdicts", ["country", "reason"], registry=registry)
        self._reviews = Counter("fewpad_reviews", "Verdicts for a person to look at", ["country"], registry=registry)
        self._scores = Histogram("fewpad_score", "Cards' scores", ["country"], buckets=SCORE_BUCKETS, registry=registry)
        self._countries, self._lock = set[str](), threading.Lock()
        for name, meaning, read in (
            ("fewpad_requests_in_progress", "Requests at work or waiting for a core", lambda: intake.in_progress),
            ("fewpad_upload_bytes", "Bytes of uploads in memory", lambda: intake.held_bytes),
        ):
            Gauge(name, meaning, registry=registry).set_function(read)

    def count(self, verdict: Verdict) -> None:
        with self._lock:
            if verdict.country and len(self._countries) < MAX_COUNTRIES:
                self._countries.add(verdict.country)
        country = verdict.country or "(none)"
        if verdict.country and country not in self._countries:
            country = "(other)"
        for outcome in get_args(Outcome):  # a rate needs its series before the first event
            self._verdicts.labels(country, outcome).inc(outcome == verdict.outcome)
        self._reviews.labels(country).inc(verdict.review)
        for reason in verdict.reasons:
            self._reasons.labels(country, reason).inc()
        # Blurred and unregistered cards have scores too, but counting those would look like drift.
        if verdict.outcome in ("bona_fide", "attack") and verdict.score is not None:
            self._scores.labels(country).observe(verdict.score)


class Observed:
    """Counts and times every answer, and tells browsers neither to keep nor to frame it."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *HEADERS]
                operation = getattr(scope.get("route"), "name", None) or "other"
                self._metrics.requests.labels(operation, message["status"]).inc()
                self._metrics.seconds.labels(operation).observe(time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, observed)
