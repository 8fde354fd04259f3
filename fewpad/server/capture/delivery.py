"""Post a try's photos and its session to the operator, signed."""

import base64
import hmac
import http.client
import json
import ssl
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

import truststore
from fastapi import HTTPException

from fewpad.server.refusals import log

TIMEOUT_SECONDS = 10


def deliver(url: str, secret: str, session: dict[str, Any], photos: Sequence[bytes]) -> None:
    """Raises unless the receiver answers 2xx."""
    packed = [base64.b64encode(photo).decode() for photo in photos]
    body = json.dumps({"sent": int(time.time()), "session": session, "photos": packed}).encode()
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    try:
        if not 200 <= (status := _post(url, body, signature)) < 300:
            raise http.client.HTTPException(f"the receiver answered {status}")
    except (OSError, http.client.HTTPException) as error:
        log.error("A delivery to --deliver-to failed: %s", error)
        raise HTTPException(503, "The photos could not be handed on. Send them again.", {"Retry-After": "5"}) from None


def _post(url: str, body: bytes, signature: str) -> int:
    """Not `urllib.request`: it would follow a redirect without the body, and call that a success."""
    address = urlsplit(url)
    if address.scheme == "https":
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        connection: http.client.HTTPConnection = http.client.HTTPSConnection(
            address.netloc, timeout=TIMEOUT_SECONDS, context=context
        )
    else:
        connection = http.client.HTTPConnection(address.netloc, timeout=TIMEOUT_SECONDS)
    with closing(connection):
        headers = {"Content-Type": "application/json", "Fewpad-Signature": f"sha256={signature}"}
        connection.request("POST", address._replace(scheme="", netloc="").geturl() or "/", body, headers)
        return connection.getresponse().status
