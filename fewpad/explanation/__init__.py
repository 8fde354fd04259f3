"""Why a photo got its verdict, in plain words and in a picture. Nothing here takes part in deciding."""

from fewpad.explanation.evidence import Evidence
from fewpad.explanation.picture import picture_of
from fewpad.explanation.words import cue_shares, notes, sentence

__all__ = ["Evidence", "cue_shares", "notes", "picture_of", "sentence"]
