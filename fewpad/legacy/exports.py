"""Exports of formats 1 and 2, and the calibrations that 0.1.0 stored, as today's."""

from typing import Any

# These exports hold no model, only its fingerprint. The presets that made them ship as editions.
EDITION_OF = {
    "73d8917353c00195": "default-1",
    "f9f16bfa60369dd5": "fast-1",
    "a8b775269a332f60": "default-2",
    "6b427fb9f4be53cf": "fast-2",
}


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Its `preset` names the edition that embedded the shots, or is None for a model of the user's."""
    key = "calibration" if manifest["format_version"] == 1 else "operating_point"
    countries = [
        {"name": entry["name"], "shots": entry["shots"], "settings": upgraded_settings(entry[key])}
        for entry in manifest["countries"]
    ]
    return manifest | {"preset": EDITION_OF.get(manifest["model"]), "model_files": [], "countries": countries}


def upgraded_settings(stored: Any) -> Any:
    """Registry format 2 and export format 1 hold a bare calibration, or nothing, in place of a country's settings."""
    return {"calibration": stored} if isinstance(stored, dict) and "measure" in stored else stored or {}
