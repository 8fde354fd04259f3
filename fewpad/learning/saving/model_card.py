"""The README of a model folder, with the front matter that the Hugging Face Hub reads."""

import re

from huggingface_hub import ModelCardData

from fewpad.classes import COMPOSITE, STANDARD_SPECIES
from fewpad.detector.model import Model

TERMS_HEADING = "## Terms\n\n"
USERS_TERMS = "The photos belong to whoever fitted this model, who sets its terms."
TAGS = ["presentation-attack-detection", "few-shot", "id-cards", "onnx"]
SHARED_PARTS = (
    "It uses fewpad's card finder and composite check. They are under CC BY-SA 4.0, because they were trained on "
    "DLC-2021. The composite check has seen only edits made by script."
)
CARD = """\
---
{front_matter}
---

# A fewpad model: {name}

It scores photos of ID cards for presentation attacks, once a country is registered with it. Give this folder, or its
id on the Hub, as `model=` to `fewpad.Registry`.

{parts}

## What decides

{training}
Its thresholds were fitted on {held_out}.
The vetoes of its policy ({vetoes}) make a photo an attack whatever its score.

## Backbones

These are frozen, are downloaded from Hugging Face, and keep their own licences.

{backbones}

## Fitted on

Error rates measured on these domains are no evidence of accuracy.
Attack species that it has never seen: {unseen}.

| Domain | Images |
|---|---|
{domains}

## Terms

{terms}
"""


def model_card(model: Model, training: str, terms: str = USERS_TERMS, licence: str = "other") -> str:
    """`training` says what the encoder and the head are, and how they were trained."""
    settings, backbones = model.settings, sorted({(each.repository, each.revision) for each in model.backbones})
    front_matter = ModelCardData(
        library_name="fewpad",
        pipeline_tag="image-classification",
        license=licence,
        tags=TAGS,
        base_model=[repository for repository, _ in backbones],
    )
    seen = (*settings.species, *([COMPOSITE] if model.composite else []))
    unit = getattr(settings.scoring, "thresholds")["crop"].held_out  # noqa: B009
    return CARD.format(
        front_matter=front_matter.to_yaml(),
        name=_plain(settings.name),
        parts=SHARED_PARTS if model.finder else "It has no card finder: give it crops, or the card's corners.",
        training=training,
        held_out=f"left-out {unit}" if unit else "photos that training had seen, so they were kept cautious",
        vetoes=", ".join(f"`{name}`" for name, _ in model.policy.vetoes if name != COMPOSITE or model.composite),
        backbones="\n".join(f"- `{repository}` at revision `{revision}`" for repository, revision in backbones),
        unseen=", ".join(species for species in STANDARD_SPECIES if species not in seen) or "none of the usual four",
        domains="\n".join(
            f"| {_plain(domain)} | {', '.join(f'{count} {_plain(label)}' for label, count in counts.items())} |"
            for domain, counts in settings.fitted_on.items()
        ),
        terms=terms,
    )


def terms_of(card: str) -> str:
    """A model that is built on another's priors inherits its terms."""
    return card.partition(TERMS_HEADING)[2].strip() or USERS_TERMS


def _plain(text: str) -> str:
    """Folder names stay text in Markdown."""
    return re.sub(r"[\\`*<>\[\]|&!#]", r"\\\g<0>", " ".join(text.split()))
