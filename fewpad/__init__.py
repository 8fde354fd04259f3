"""Few-shot presentation attack detection for ID cards."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewpad.errors import (
    CalibrationError,
    ConfigError,
    CountryExistsError,
    DataError,
    FewpadError,
    ImageError,
    ImageTooLargeError,
    MissingExtraError,
    ModelError,
    RefusedChangeError,
    RegistryError,
    SupportError,
    SupportWarning,
    UnknownCountryError,
)
from fewpad.results import (
    Calibration,
    Country,
    DocumentVerdict,
    Erasure,
    Finding,
    Identification,
    Provenance,
    Refit,
    Shot,
    Verdict,
    Version,
)

if TYPE_CHECKING:
    from fewpad.detector.embedding import Embedding
    from fewpad.registry.registry import Registry
    from fewpad.shortcuts import check, check_document, check_frames, register_country

__version__ = "0.3.0"  # here, since the metadata of an editable install goes stale

__all__ = [
    "Calibration",
    "CalibrationError",
    "ConfigError",
    "Country",
    "CountryExistsError",
    "DataError",
    "DocumentVerdict",
    "Embedding",
    "Erasure",
    "FewpadError",
    "Finding",
    "Identification",
    "ImageError",
    "ImageTooLargeError",
    "MissingExtraError",
    "ModelError",
    "Provenance",
    "Refit",
    "RefusedChangeError",
    "Registry",
    "RegistryError",
    "Shot",
    "SupportError",
    "SupportWarning",
    "UnknownCountryError",
    "Verdict",
    "Version",
    "check",
    "check_document",
    "check_frames",
    "register_country",
]

# Loaded on first use: `import fewpad` stays quick.
_LAZY = {
    "Embedding": "fewpad.detector.embedding",
    "Registry": "fewpad.registry.registry",
    **dict.fromkeys(("check", "check_document", "check_frames", "register_country"), "fewpad.shortcuts"),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'fewpad' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
