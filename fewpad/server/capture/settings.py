"""What the operator chooses for guided capture. It is fixed at the start, so no request can change it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from fewpad.errors import ConfigError
from fewpad.server.context import LOOPBACK_HOST, MIN_TOKEN_LENGTH

VIEWFINDER = Path(__file__).with_name("viewfinder")
ORIGIN = r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?"
TEXTS = TypeAdapter(dict[str, str])
ENGLISH = TEXTS.validate_json((VIEWFINDER / "texts.json").read_bytes())


@dataclass(frozen=True)
class CaptureSettings:
    public_url: str | None = None  # where customers reach the service. By default, where the back end reached it
    embed_origins: tuple[str, ...] = ()
    deliver_to: str | None = field(default=None, repr=False)
    delivery_secret: str = field(default="", repr=False)
    subject_tries: int = 6  # in a day, over all of a subject's sessions
    texts: dict[str, str] = field(default_factory=ENGLISH.copy)

    def __post_init__(self) -> None:
        if self.public_url is not None and not re.fullmatch(rf"{ORIGIN}(/[\w./~-]*)?", self.public_url):
            raise ConfigError("--public-url needs an address in lower case, such as https://id.example.com.")
        for origin in self.embed_origins:
            if not re.fullmatch(ORIGIN, origin) or origin.endswith(":443"):  # browsers leave that port out
                raise ConfigError(f"--embed-origin needs the form https://example.com, with no path: not {origin!r}.")
        for site in filter(None, (self.public_url, *self.embed_origins)):
            if site.startswith("http:") and not LOOPBACK_HOST.fullmatch(site.split("/")[2]):
                raise ConfigError(f"{site} needs https, or browsers will give it no camera.")
        if self.deliver_to is not None:
            if not re.fullmatch(rf"{ORIGIN}(/[!-~]*)?", self.deliver_to):
                raise ConfigError("--deliver-to needs an http or https address in ASCII, with no user or password.")
            if len(self.delivery_secret) < MIN_TOKEN_LENGTH:
                raise ConfigError(
                    f"--deliver-to needs FEWPAD_DELIVERY_SECRET, of {MIN_TOKEN_LENGTH} characters or more."
                )


def read_texts(path: Path) -> dict[str, str]:
    """The operator's texts, and English for those that the file leaves out."""
    try:
        texts = TEXTS.validate_python(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        example = VIEWFINDER / "texts.json"
        raise ConfigError(f"{path} must be a JSON object of texts, saved as UTF-8, like {example}: {error}") from None
    if faulty := [key for key, text in texts.items() if key not in ENGLISH or not text.strip()]:
        raise ConfigError(f"{path}: {faulty[0]!r} is empty or unknown. The texts are: {', '.join(ENGLISH)}.")
    return ENGLISH | texts
