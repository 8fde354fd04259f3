"""The `network.json` and `training.json` of format 1, as today's."""

from typing import Any


def upgraded_record(stated: dict[str, Any]) -> dict[str, Any]:
    """Networks of format 1 read a photo in its own light, and say nothing of levelling."""
    if stated["format_version"] == 1:
        table = stated["config"] if "config" in stated else stated["encoder"]["arguments"]
        if isinstance(table.get("view"), dict):
            table["view"]["is_levelled"] = False
        stated["format_version"] = 2
    return stated
