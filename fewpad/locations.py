"""Where fewpad keeps things unless told otherwise."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from fewpad.errors import RegistryError

# Strict, since a stray `@`, `/` or `?` would put part of a password where messages show the host.
_HOST = r"(?:\[[^\]@/?]*\]|[^@/?:,]*)(?::\d*)?"
_POSTGRES_URL = re.compile(rf"postgresql://(?:[^@/?]*@)?(?P<shown>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?[^@]*)?")

# Anything like a database address is treated as one. Or a typo in it would create a folder named after the password.
_MEANT_FOR_A_SERVER = re.compile(
    r"""://|postgres(ql)?:/|\b(password|pwd)\s*=
    |^[^\w./\\]*(  # after any quote: a scheme, one of libpq's keywords, or user:password@
        [\w+:]{2,}:[/\\] | (host|hostaddr|port|dbname|user|service)\s*= | [^/\\:]+:[^/\\]*@
    )""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, repr=False)
class DatabaseUrl:
    """The address of a registry in PostgreSQL. As text it shows only the host and the database."""

    with_password: str

    def __post_init__(self) -> None:
        if not _POSTGRES_URL.fullmatch(self.with_password):
            raise RegistryError(
                "A registry's URL is a string such as postgresql://user:password@host:5432/database, with no quotes. "
                "Within a name or password, write @ as %40, / as %2F, ? as %3F and % as %25."
            )

    def __repr__(self) -> str:
        return _POSTGRES_URL.sub(r"postgresql://\g<shown>", self.with_password)


RegistryLocation = Path | DatabaseUrl
AnyLocation = str | os.PathLike[str] | DatabaseUrl


def registry_location(given: AnyLocation | None) -> RegistryLocation:
    if given is None:
        given = os.environ.get("FEWPAD_REGISTRY") or platformdirs.user_data_path("fewpad") / "registry"
    if isinstance(given, DatabaseUrl):
        return given
    if _MEANT_FOR_A_SERVER.search(text := os.fspath(given).strip()):
        return DatabaseUrl(re.sub(r"^postgres(ql)?(\+\w+)?:", "postgresql:", text))
    return Path(given).expanduser().absolute()


def feature_folder() -> Path:
    """What `fit`, `train` and `benchmark` cache of photos. It is personal data, and an erasure empties it."""
    return Path(os.environ.get("FEWPAD_FEATURE_CACHE") or cache_folder() / "features").expanduser()


def cache_folder() -> Path:
    return Path(os.environ.get("FEWPAD_CACHE") or platformdirs.user_cache_path("fewpad")).expanduser()
