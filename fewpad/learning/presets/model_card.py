"""The README of a model folder."""

import re

import numpy as np

from fewpad.classes import COMPOSITE, STANDARD_SPECIES
from fewpad.detector.adaptation import HeadWeights
from fewpad.detector.heads.prototypical import Space
from fewpad.detector.model import Model

OWN_TERMS = "The photos belong to whoever fitted this model, who sets its terms."
COMPOSITE_CHECK = (
    "It uses fewpad's composite check, which was trained on edits made by script, and is under CC BY-SA 4.0 too."
)


def model_card(model: Model, terms: str, training: str = "") -> str:
    """`training` says how the trained network, if there is one, was made."""
    settings = model.settings
    backbones = sorted({f"- `{each.repository}` at revision `{each.revision}`" for each in model.backbones})
    domains = (
        f"| {_plain(domain)} | {', '.join(f'{count} {_plain(label)}' for label, count in counts.items())} |"
        for domain, counts in settings.fitted_on.items()
    )
    seen = (*settings.species, *([COMPOSITE] if model.composite else []))
    unseen = [species for species in STANDARD_SPECIES if species not in seen]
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
            finder,
            *([COMPOSITE_CHECK] if model.composite else []),
            "",
            "## What decides",
            "",
            *_deciders(model),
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


def _deciders(model: Model) -> list[str]:
    head = model.settings.head
    vetoes = ", ".join(f"`{name}`" for name, _ in model.policy.vetoes if name != COMPOSITE or model.composite)
    rules = f"The vetoes of its policy ({vetoes}) make a photo an attack whatever its cues say."
    if head.kind != "prototypical":
        return ["One cue, `network`, gives the score.", rules]
    is_photo, branch = head.photo is not None, head.photo or head.patch
    weights = model.part(HeadWeights, "head.photo" if is_photo else "head.patch")
    space = Space.of(model, is_photo)
    readings = {name: weights.readings[np.array(space.readings) == name].sum() for name in space.readings}
    views = dict(zip(space.priors, weights.views / weights.views.sum(), strict=True))
    return [
        "A prototypical head that was trained on episodes, one domain each. The views are levelled, so exposure, tint",
        "and contrast are no evidence. Each feature has a prior, which needs no attack shots, and a share in the",
        "prototypes, which give the cue `shots`.",
        rules,
        "",
        "| Feature | Cue | Weight of its prior | Share in the prototypes |",
        "|---|---|---|---|",
        *(
            f"| `{name}` | `{branch.cues[name]}` | {own:.2f} | {views.get(name, 0):.0%} |"
            for name, own in readings.items()
        ),
    ]


def _plain(text: str) -> str:
    """Folder names stay text in Markdown."""
    return re.sub(r"[\\`*<>\[\]|&!#]", r"\\\g<0>", " ".join(text.split()))
