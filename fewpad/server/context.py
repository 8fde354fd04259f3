"""What the routes are handed: the running service, and who is calling.

Without tokens, only this machine's programs and fewpad's own page may call.
"""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from fewpad.errors import ConfigError
from fewpad.registry.registry import Registry
from fewpad.server.limits import Intake
from fewpad.server.monitoring import Metrics

MIN_TOKEN_LENGTH = 16
LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PHOTO_URL = re.compile(r"https?://[^\s/\\?#{}@]+[/?#]\S*\{case\}\S*")  # a reference cannot choose the host
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip", "via")

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Access:
    check_token: str | None = field(default=None, repr=False)
    admin_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        tokens = [token for token in (self.check_token, self.admin_token) if token]
        if len(set(tokens)) < len(tokens) or not all(re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", t) for t in tokens):
            raise ConfigError(f"The tokens must differ, and each needs {MIN_TOKEN_LENGTH} or more ASCII characters.")

    @property
    def is_open(self) -> bool:
        return not (self.check_token or self.admin_token)

    def require_safe_on(self, host: str) -> None:
        if self.is_open and not _is_loopback(host):
            raise ConfigError(f"To listen on {host!r}, set FEWPAD_CHECK_TOKEN, FEWPAD_ADMIN_TOKEN or both.")

    def is_admin(self, request: Request, bearer: HTTPAuthorizationCredentials | None) -> bool:
        """Raises unless the caller may at least check."""
        if self.is_open:
            _require_local(request)
            return True
        given = (bearer.credentials if bearer else "").encode()
        is_admin, may_check = (
            bool(token and hmac.compare_digest(given, token.encode())) for token in (self.admin_token, self.check_token)
        )
        if not (is_admin or may_check):
            raise HTTPException(401, "Send a valid token.", {"WWW-Authenticate": "Bearer"})
        return is_admin


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _require_local(request: Request) -> None:
    """Against CSRF and DNS rebinding: any web site can make a browser call loopback, but the headers give it away."""
    headers, host = request.headers, request.headers.get("host", "")
    if (
        not (request.client and _is_loopback(request.client.host) and LOOPBACK_HOST.fullmatch(host))
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        or any(name in headers for name in PROXY_HEADERS)
    ):
        raise HTTPException(403, "Without tokens, the service answers only this machine and its own page.")


@dataclass(frozen=True)
class Service:
    registry: Registry
    access: Access
    intake: Intake
    metrics: Metrics
    photo_url: str | None = None  # of the operator's own copy of a case's photo, with `{case}` for its reference

    def __post_init__(self) -> None:
        if self.photo_url is not None and not PHOTO_URL.fullmatch(self.photo_url):
            raise ConfigError("--photo-url needs an http or https address with {case} in it, after the host's name.")


async def _service(request: Request) -> Service:
    return request.app.state.service


Running = Annotated[Service, Depends(_service)]


async def authenticate(service: Running, request: Request, bearer: Bearer) -> bool:
    return service.access.is_admin(request, bearer)


IsAdmin = Annotated[bool, Depends(authenticate)]


async def require_admin(is_admin: IsAdmin) -> None:
    if not is_admin:
        raise HTTPException(403, "This needs the admin token.")
