"""Few-shot presentation attack detection for ID cards."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewpad.errors import (
    CalibrationError,
    CaseError,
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
    UnknownCaseError,
    UnknownCountryError,
)
from fewpad.results import (
    Calibration,
    Case,
    Country,
    DocumentVerdict,
    Erasure,
    Finding,
    Identification,
    Provenance,
    Rate,
    Refit,
    Retention,
    Shot,
    Verdict,
    Version,
)

if TYPE_CHECKING:
    from fewpad.cases.proposal import Flip, LeftOut, Proposal
    from fewpad.detector.embedding import Embedding
    from fewpad.registry.discovering import DesignGroup
    from fewpad.registry.registry import Registry
    from fewpad.shortcuts import check, check_document, check_frames, register_country

__version__ = "0.3.0"  # here, since the metadata of an editable install goes stale

__all__ = [
    "Calibration",
    "CalibrationError",
    "Case",
    "CaseError",
    "ConfigError",
    "Country",
    "CountryExistsError",
    "DataError",
    "DesignGroup",
    "DocumentVerdict",
    "Embedding",
    "Erasure",
    "FewpadError",
    "Finding",
    "Flip",
    "Identification",
    "ImageError",
    "ImageTooLargeError",
    "LeftOut",
    "MissingExtraError",
    "ModelError",
    "Proposal",
    "Provenance",
    "Rate",
    "Refit",
    "RefusedChangeError",
    "Registry",
    "RegistryError",
    "Retention",
    "Shot",
    "SupportError",
    "SupportWarning",
    "UnknownCaseError",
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
    "DesignGroup": "fewpad.registry.discovering",
    **dict.fromkeys(("Flip", "LeftOut", "Proposal"), "fewpad.cases.proposal"),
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
