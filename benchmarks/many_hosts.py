"""Three services on one PostgreSQL, under load: `python -m benchmarks.many_hosts`. It starts its own server.

Meanwhile countries are added, subjects are erased and the server is restarted. Each answer must be what a SQLite
registry gives in a state that held during the request. Then a check is timed on both. The photos are simulated.
"""

import argparse
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

import fewpad
from benchmarks import postgres_server
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph

SERVICES, DESIGNS = 3, (1, 3, 2)
MAX_RATIO = 1.1
PRESENTATIONS: tuple[Presentation, ...] = ("bona_fide", "screen")


def jpeg(design: int, holder: int, presentation: Presentation) -> bytes:
    Image.fromarray(photograph(draw_card(design, holder), presentation, seed=holder)[0]).save(
        out := io.BytesIO(), "JPEG"
    )
    return out.getvalue()


def request(port: int, photo: bytes | None = None) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(*(("POST", "/check") if photo else ("GET", "/health")), photo)
        return (answer := connection.getresponse()).status, answer.read()


@contextmanager
def service(url: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    command = [sys.executable, "-m", "fewpad", "serve", "--port", str(port)]
    with subprocess.Popen(command, env=settings | {"FEWPAD_REGISTRY": url}, stderr=subprocess.DEVNULL) as child:
        try:
            for _ in range(600):
                with suppress(ConnectionError):
                    request(port)
                    break
                time.sleep(0.2)
            yield port
        finally:
            child.terminate()


def changes(registry: fewpad.Registry) -> list[Callable[[fewpad.Registry], object]]:
    steps: list[Callable[[fewpad.Registry], object]] = []
    for design in DESIGNS:
        shots = {
            presentation: {f"{design}-{n}": registry.embed(jpeg(design, n, presentation)) for n in range(3)}
            for presentation in PRESENTATIONS
        }
        steps.append(partial(fewpad.Registry.register_country, support_images=shots, name=str(design)))
        steps.append(partial(fewpad.Registry.erase, subject=f"{design}-0"))
    return steps


def under_load(server: postgres_server.Server, twin: fewpad.Registry, photos: list[bytes], checks: int) -> Counter[str]:
    steps, probes, tally = changes(twin), twin.embed(photos), list[str]()
    expected = [list(twin.check_many(probes))]
    for step in steps:
        step(twin)
        expected.append(list(twin.check_many(probes)))
    done = begun = outages = 0  # the server is away while `outages` is odd

    def call(port: int, number: int) -> None:
        oldest, outage = done, outages
        status, body = request(port, photos[number % len(photos)])
        if status != 200:
            is_excused = status == 503 and (outage % 2 or outage != outages)
            tally.append("503 during the restart" if is_excused else f"WRONG status {status}")
            return
        answer, allowed = json.loads(body), [state[number % len(photos)] for state in expected[oldest : begun + 1]]
        is_right = any(
            (answer["outcome"], answer["country"]) == (verdict.outcome, verdict.country)
            and abs((answer["score"] or 0) - (verdict.score or 0)) < 1e-4
            for verdict in allowed
        )
        tally.append("right" if is_right else "WRONG verdict")

    with ExitStack() as stack, fewpad.Registry(server.url, "fast") as shared:
        ports = [stack.enter_context(service(server.url)) for _ in range(SERVICES)]
        with ThreadPoolExecutor(SERVICES) as callers:
            calls = [callers.submit(call, ports[n % SERVICES], n // SERVICES) for n in range(checks)]
            for step in steps:
                calls[checks * (done + 1) // (len(steps) + 2)].result()
                begun += 1
                step(shared)
                done += 1
            outages += 1
            server.stop()
            away = [request(port, photos[0])[0] for port in ports]
            server.start()
            outages += 1
            for future in [*calls, *(callers.submit(call, port, n) for port in ports for n in range(len(photos)))]:
                future.result()
    return Counter(tally + ["503 during the restart" if s == 503 else f"WRONG status {s}" for s in away])


def seconds_a_check(registries: list[fewpad.Registry], photo: bytes, rounds: int) -> list[float]:
    """The registries take turns, so that both meet the same noise."""
    times: list[list[float]] = [[] for _ in registries]
    for _ in range(rounds + 1):
        for registry, seconds in zip(registries, times, strict=True):
            began = time.perf_counter()
            registry.check(photo)
            seconds.append(time.perf_counter() - began)
    return [median(seconds[1:]) for seconds in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=600, help="sent to the services")
    parser.add_argument("--rounds", type=int, default=60, help="of timed checks")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    photos = [jpeg(design, 9, presentation) for design in DESIGNS for presentation in PRESENTATIONS]
    with tempfile.TemporaryDirectory() as scratch, postgres_server.running() as server:
        os.environ["FEWPAD_FEATURE_CACHE"] = scratch + "/features"  # an erasure empties it
        with fewpad.Registry(Path(scratch, "twin"), "fast") as twin:
            tally = under_load(server, twin, photos, args.checks)
            with fewpad.Registry(server.url) as shared:
                sqlite, postgres = seconds_a_check([twin, shared], photos[0], args.rounds)
    print(f"Answers: {dict(tally)}")
    print(f"A check: {1000 * sqlite:.1f} ms on SQLite, {1000 * postgres:.1f} on PostgreSQL: {postgres / sqlite:.2f}")
    raise SystemExit(any("WRONG" in outcome for outcome in tally) or postgres / sqlite > MAX_RATIO)


if __name__ == "__main__":
    main()
