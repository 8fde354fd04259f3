"""What every answer passes through: safety headers, and metrics. No label holds anything that a caller chose."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Metrics:
    def __init__(self, in_progress: Callable[[], float]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("fewpad_requests", "Requests", ["operation", "status"], registry=own)
        self.seconds = Histogram("fewpad_request_seconds", "Time to answer", ["operation"], registry=own)
        self.verdicts = Counter("fewpad_verdicts", "Verdicts", ["outcome"], registry=own)
        Gauge("fewpad_requests_in_progress", "Requests that hold photos", registry=own).set_function(in_progress)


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
