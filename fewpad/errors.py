"""Everything that fewpad raises on purpose."""

MAX_QUOTED, QUOTED_START = 200, 40


def shortened(text: str) -> str:
    """Shorten a caller's text for a message. A long text could be an encoded ID, and messages end up in logs."""
    return text if len(text) <= MAX_QUOTED else f"{text[:QUOTED_START]}... ({len(text):,} characters)"


class FewpadError(Exception):
    """The base of all fewpad errors."""


class ImageError(FewpadError):
    """An image cannot be read. The message names it and the cause."""


class ImageTooLargeError(ImageError):
    """An image is past a limit on its bytes or pixels."""


class SupportError(FewpadError):
    """A support set or its name cannot be registered."""


class CountryExistsError(SupportError):
    """A country of this name is registered already."""


class RegistryError(FewpadError):
    """A registry cannot be opened or changed as asked."""


class RefusedChangeError(RegistryError):
    """The registry is sound, but the change that was asked for cannot be made."""


class UnknownCountryError(RegistryError):
    """No country is registered under this name."""


class CalibrationError(FewpadError):
    """The photos cannot support the calibration that was asked for."""


class CaseError(FewpadError):
    """A case's reference or label, or a question about cases, is not valid."""


class UnknownCaseError(CaseError):
    """No case is kept under this reference."""


class ModelError(FewpadError):
    """A model cannot be loaded, or does not match the registry or the embedding."""


class DataError(FewpadError):
    """A labelled collection cannot be used."""


class MissingFinderError(ModelError):
    """A whole frame was given to a model that can only judge crops."""


class ConfigError(FewpadError):
    """Settings are not valid, or do not match the run that they would continue."""


class MissingExtraError(FewpadError):
    """An optional dependency is not installed. The message gives the command."""


class SupportWarning(UserWarning):
    """A country was registered, but its support set deserves a look."""
