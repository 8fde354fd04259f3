"""Every gate, veto, margin and cap of a verdict. A model stores its policy in `model.json`; these are the defaults."""

import hashlib
import math
from functools import lru_cache

from fewpad.decision.gates import Gates, PolicySection, Trait
from fewpad.imaging.quality import Flaws, Measures


class Veto(PolicySection):
    """A measure past its limit makes the photo an attack, whatever its cues say."""

    measure: str
    min: float | None = None
    max: float | None = None
    needs: tuple[Trait, ...]  # where a flaw hides one of these, the photo is sent back instead
    species: str
    reason: str

    def applies(self, photo: Measures) -> bool:
        value = photo[self.measure]
        return (self.min is not None and value < self.min) or (self.max is not None and value > self.max)


class Vetoes(PolicySection):
    """Each field's name is its rule's. `Assessor.assess` takes the measures."""

    # A genuine card keeps about all of the design's colour pattern, and a grey copy none.
    grey_copy: Veto = Veto(
        measure="colour_kept", min=0.3, needs=("colour",), species="print", reason="The card has lost its colours."
    )
    composite: Veto = Veto(
        measure="seam_log_odds",
        max=9.0,  # honest frames reach 3.3, and 8.4 with a head covering painted on
        needs=("design", "surface"),
        species="composite",
        reason="Part of the card looks pasted on or overwritten.",
    )


class CompositeOffsets(PolicySection):
    """How far a country's own shots move the composite check's limit, region by region, in log-odds."""

    headroom: float = 1.0  # the limit stays this far above what most of its bona fide shots give
    max_gain: float = 1.0  # and falls by no more than this where a composite shot was edited
    max_shots: int = 8  # of a class, the latest: each costs as much as a photo when a country is first used


class QualityMargin(PolicySection):
    """Shrinking or compressing a photo removes moiré, so one that is poorer than the shots needs a margin.

    A small loss is free. For example, a card of half the usual length needs (1 - 0.25) * 2.5 = 1.9 deviations more.
    """

    full_length: float = 1600  # a smaller card begins to lose moiré
    free_octaves: float = 0.25
    per_octave: float = 2.5
    free_flatness: float = 0.05
    per_flatness: float = 8
    max: float = 2.0

    def of(self, photo: Measures, usual: Measures) -> tuple[float, Flaws]:
        """The margin, and the flaw of a photo that falls within it."""
        if "length" not in usual:
            return 0.0, {}
        octaves = math.log2(min(usual["length"], self.full_length) / photo["length"])
        flatness = photo["flatness"] - usual["flatness"]
        losses = {
            ("card_too_small", "smaller"): self.per_octave * (octaves - self.free_octaves),
            ("over_compressed", "more compressed"): self.per_flatness * (flatness - self.free_flatness),
        }
        code, comparison = max(losses, key=losses.__getitem__)
        sentence = f"The card is {comparison} than in this country's support photos, and too close to call."
        return min(self.max, sum(loss for loss in losses.values() if loss > 0)), {code: sentence}


class Policy(PolicySection):
    gates: Gates = Gates()
    vetoes: Vetoes = Vetoes()
    composite_offsets: CompositeOffsets = CompositeOffsets()
    quality_margin: QualityMargin = QualityMargin()
    # Deviations that the mean of frames may lie above the worst, so that genuine ones cannot carry a glaring attack.
    max_frame_gain: float = 3.0
    # Deviations below a frame's threshold in which real cards of a new design still lie. They get a retry there.
    frame_leeway: float = 1.5
    # A claimed design needs this share of the similarity of the nearest other, as well as the model's minimum.
    min_claim_share: float = 0.75
    # A card less like any design than this gets a second look, mirrored or outlined anew, which must gain this much.
    sure_similarity: float = 0.55
    min_similarity_gain: float = 0.2
    # Of a design's colour pattern, for it to have one. Grey prints reach 0.006 in coloured light, and pale cards 0.02.
    min_colour_strength: float = 0.012
    min_shared_colour: float = 1 / 3  # of a shot's colour pattern that the others must show too, or it is the light's
    # The cosine between two shots' colour patterns at which both show the card's. Grey prints reach 0.66, cards 0.9.
    min_pair_match: float = 0.7

    @property
    def digest(self) -> str:
        return _digest(self)


@lru_cache(8)
def _digest(policy: Policy) -> str:
    return hashlib.sha256(policy.model_dump_json().encode()).hexdigest()[:16]
