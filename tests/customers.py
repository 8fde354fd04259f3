"""Sessions as a customer and the operator's back end use them, and photos that a customer might send."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
from conftest import NORTH, frame, photo
from serving import CHECK_TOKEN, bearer, encoded

NOTHING = np.full((960, 1280, 3), 120, np.uint8)


class Session:
    def __init__(self, client, **asked):
        self.client = client
        opened = client.post("/sessions", json=asked, headers=bearer(CHECK_TOKEN)).raise_for_status().json()
        self.id, self.token, self.url = opened["id"], opened["token"], opened["url"]

    def send(self, *photos, via=None, **params):
        files = [("photo", each if isinstance(each, bytes) else encoded(each)) for each in photos]
        path = f"/sessions/{self.id}/photos"
        return (via or self.client).post(path, files=files, params=params, headers=bearer(self.token))

    def preview(self, content):
        return self.client.post(f"/sessions/{self.id}/previews", content=content, headers=bearer(self.token))

    def report(self):
        return self.client.get(f"/sessions/{self.id}", headers=bearer(CHECK_TOKEN)).raise_for_status().json()

    def outcome(self):
        return self.report()["verdict"]["outcome"]


def two_sided(registry):
    for name, side in (("north", "front"), ("south", "back")):
        registry.set_document(name, "card", side)


def blurred(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 5)


def far(pixels):
    small = cv2.resize(pixels, (640, 480), interpolation=cv2.INTER_AREA)
    table = cv2.copyMakeBorder(small[:60], 0, 900, 320, 320, cv2.BORDER_REFLECT)
    table[240:720, 320:960] = small
    return table


def cut_off(holder, presentation="bona_fide"):
    pixels, quad = frame(NORTH, holder, presentation)
    return np.ascontiguousarray(pixels[:, : int(quad[:, 0].max()) - 75])


def glaring():
    return cv2.circle(photo(NORTH, 5).copy(), frame(NORTH, 5)[1].mean(axis=0).astype(int), 150, (255,) * 3, -1)


@contextmanager
def operator_site(answer):
    """A server of the operator's. `answer(headers, body)` gives the status and the page."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, page = answer(self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.send_header("Location", "/")
            self.end_headers()
            self.wfile.write(page.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
