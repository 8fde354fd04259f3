import io
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
from PIL import Image

from fewpad.server import Access, Limits, create_app

CHECK_TOKEN, ADMIN_TOKEN = "c" * 16, "a" * 16


def serving(registry, access=None, limits=None, **options):
    return running(create_app(registry, access or Access(), limits or Limits(), **options))


@contextmanager
def running(app):
    """Gives the address of a real server on loopback."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, proxy_headers=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def connected(registry, *settings, **options):
    with (
        serving(registry, *settings, **options) as address,
        httpx.Client(base_url=address, timeout=120, trust_env=False) as client,
    ):
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def encoded(pixels, form="JPEG"):
    Image.fromarray(pixels).save(content := io.BytesIO(), form, quality=95)
    return content.getvalue()
