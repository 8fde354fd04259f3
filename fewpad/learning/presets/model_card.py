"""The README of a model folder."""

import re

from fewpad.classes import STANDARD_SPECIES
from fewpad.detector.model import Model

OWN_TERMS = "The photos belong to whoever fitted this model, who sets its terms."


def model_card(model: Model, terms: str, training: str = "") -> str:
    """`training` says how the trained network, if there is one, was made."""
    settings, cues = model.settings, model.settings.cues
    backbones = sorted({f"- `{each.repository}` at revision `{each.revision}`" for each in model.backbones})
    domains = (
        f"| {_plain(domain)} | {', '.join(f'{count} {_plain(label)}' for label, count in counts.items())} |"
        for domain, counts in settings.fitted_on.items()
    )
    unseen = [species for species in STANDARD_SPECIES if species not in settings.species]
    finder = (
        "It uses fewpad's card finder, which is under CC BY-SA 4.0 because it was trained on DLC-2021."
        if model.finder
        else "It has no card finder: give it crops, or the card's corners."
    )
    return "\n".join(
        [
            f"# A fewpad model, recipe {_plain(settings.name)}",
            "",
            "It scores photos of ID cards for presentation attacks, once a country is registered with it.",
            f"Its cues are: {(', '.join(cues.photo_cues) or 'patch') if cues else 'network'}. {finder}",
            "",
            *([training, ""] if training else []),
            "## Backbones",
            "",
            "These are frozen, are downloaded from Hugging Face, and keep their own licences.",
            "",
            *backbones,
            "",
            "## Fitted on",
            "",
            "Error rates measured on these domains are no evidence of accuracy.",
            f"Attack species that it has never seen: {', '.join(unseen) or 'none of the usual four'}.",
            "",
            "| Domain | Images |",
            "|---|---|",
            *domains,
            "",
            "## Terms",
            "",
            terms,
            "",
        ]
    )


def _plain(text: str) -> str:
    """Folder names stay text in Markdown."""
    return re.sub(r"[\\`*<>\[\]|&!#]", r"\\\g<0>", " ".join(text.split()))
