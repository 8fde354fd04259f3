"""The `model.json` of formats 3 and 4, as today's settings. The files and their fingerprint stay as they are."""

from typing import Any

from fewpad.decision.assessment import TYPICAL_EVIDENCE
from fewpad.detector.encoding import NetworkEncoding
from fewpad.detector.heads import STAND_IN, GraphHead
from fewpad.detector.parts import Arrays
from fewpad.detector.scoring import FittedScoring, Scoring, ThresholdTable
from fewpad.detector.settings import FORMAT_VERSION
from fewpad.errors import ModelError
from fewpad.imaging.quality import FRAMINGS
from fewpad.legacy.prototypical import PrototypicalScoring
from fewpad.legacy.shrinkage_lda import ShrinkageLdaScoring

OLDEST_FORMAT = 3

Table = dict[str, Any]


def upgraded_settings(stated: Table, arrays: Arrays, origin: str) -> Table:
    if stated["format_version"] < OLDEST_FORMAT:
        raise ModelError(f"The model in {origin} is from before the first release. Fit it again.")
    settings = _from_format_3(stated) if stated["format_version"] == OLDEST_FORMAT else dict(stated)
    head = dict(settings.pop("head"))
    return settings | {
        "format_version": FORMAT_VERSION,
        "views": [_unlevelled(view) if view["kind"] == "encoder" else view for view in settings["views"]],
        "policy": _policy(settings.get("policy", {})) | {"frame_leeway": head.pop("frame_leeway", 0)},
        "scoring": _scoring(head, arrays),
    }


def _policy(policy: Table) -> Table:
    """Without the limits that no longer exist."""
    for key in ("modest_length", "min_length_share"):
        policy.get("gates", {}).get("card_too_small", {}).pop(key, None)
    for key in ("full_detail", "free_decibels", "per_decibel"):
        policy.get("quality_margin", {}).pop(key, None)
    return policy


def _unlevelled(view: Table) -> Table:
    return view | {"view": view["view"] | {"is_levelled": False}}


def _scoring(head: Table, arrays: Arrays) -> Scoring:
    if (kind := head.pop("kind")) != "graph":
        return (PrototypicalScoring if kind == "prototypical" else ShrinkageLdaScoring).model_validate(head)
    # A trained network accepted from even odds, whatever its shots.
    even_odds = ThresholdTable(
        counts=(0,),
        centres=[[TYPICAL_EVIDENCE * head["deviation"]]],
        deviations=[[head["deviation"]]],
        margins=[[TYPICAL_EVIDENCE]],
    )
    return FittedScoring(
        encoding=NetworkEncoding(),
        head=GraphHead(width=len(arrays[f"{STAND_IN}.bona_fide"]), needs_shots=True),
        thresholds=dict.fromkeys(FRAMINGS, even_odds),
    )


def _from_format_3(stated: Table) -> Table:
    """It has either `cues` or `trained`, each with its own views, and no policy."""
    settings = _renamed(stated, least_similarity="min_similarity")
    cues, trained = settings.pop("cues", None), settings.pop("trained", None)
    if trained:
        head = {"kind": "graph", "deviation": trained["deviation"]}
        return settings | {"views": [{"kind": "encoder", "view": trained["view"]}], "head": head}
    cues = _renamed(cues, least_side="min_side", outputs="features", allowance="margin", allowance_shots="margin_shots")
    views = [cues.pop(kind) | {"kind": kind} for kind in ("tiles", "context")]
    margins = _renamed(cues.pop("thresholds"), least="min", most="max")
    head = {"kind": "shrinkage_lda", "specimen_margin": margins.pop("specimen_allowance"), "margins": margins}
    return settings | {"views": views, "head": cues | head}


def _renamed(table: Table, **names: str) -> Table:
    return {names.get(k, k): _renamed(v, **names) if isinstance(v, dict) else v for k, v in dict(table).items()}
