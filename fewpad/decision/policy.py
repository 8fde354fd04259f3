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
    # What must be readable for the veto to count. Glare hides colour, so a card that glare has bleached gets `retry`.
    needs: tuple[Trait, ...]
    species: str
    reason: str

    def applies(self, photo: Measures) -> bool:
        value = photo[self.measure]
        return (self.min is not None and value < self.min) or (self.max is not None and value > self.max)


class Vetoes(PolicySection):
    """A field's name is the `verdict.rule` that its veto gives. `Assessor.assess` computes the measures."""

    # `colour_kept` is the share of the design's colour pattern that shows: about 1 if bona fide, and 0 in a grey copy.
    grey_copy: Veto = Veto(
        measure="colour_kept", min=0.3, needs=("colour",), species="print", reason="The card has lost its colours."
    )
    composite: Veto = Veto(
        measure="seam_log_odds",
        max=9.0,  # well above every bona fide card that was measured: see docs/composites.md
        needs=("design", "surface"),
        species="composite",
        reason="Part of the card looks pasted on or overwritten.",
    )


class CompositeOffsets(PolicySection):
    """How far a country's own shots move the composite check's limit, region by region, in log-odds."""

    # Where most bona fide shots look edited, the limit rises to stay this far above them: they give 2, so it is 3.
    headroom: float = 1.0
    max_gain: float = 1.0  # where a composite shot was edited, the limit falls by at most this
    max_shots: int = 8  # only a class's latest shots count, since each costs a run of the networks


class QualityMargin(PolicySection):
    """Extra evidence that a photo needs if it is smaller or more compressed than the shots, since both remove moiré.

    Size is lost in octaves (halvings of the card's length). Compression shows as `flatness`, the share of perfectly
    even pixels. Each loss has a free allowance, and then a price in deviations. A card of half the usual length must
    clear the threshold by (1 - 0.25) * 2.5 = 1.9 deviations, or it gets `retry`.
    """

    full_length: float = 1600  # pixels. A card at least this long loses nothing, however large the shots are
    free_octaves: float = 0.25
    per_octave: float = 2.5
    free_flatness: float = 0.05
    per_flatness: float = 8
    max: float = 2.0

    def of(self, photo: Measures, usual: Measures) -> tuple[float, Flaws]:
        """The margin in deviations, and the flaw to report if the photo clears the threshold by less."""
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
    # The frames' mean evidence is capped this far above the worst frame's, so bona fide frames cannot dilute an attack.
    # Frames at 0, 0 and -9 have a mean of -3, and count as -6.
    max_frame_gain: float = 3.0
    # An uncropped photo up to this many deviations below the default threshold gets `retry`, and not `attack`, since
    # bona fide cards of a new design often fall just short.
    frame_leeway: float = 1.5
    # A claim needs this share of the best rival design's similarity: 0.45 against a rival at 0.6. See `match_design`.
    min_claim_share: float = 0.75
    # If a card's best similarity is below `sure_similarity`, `detector/second_look.py` tries it mirrored and with other
    # corners. The new reading counts only if it is better by `min_similarity_gain`: from 0.4, it must reach 0.6.
    sure_similarity: float = 0.55
    min_similarity_gain: float = 0.2
    # The veto `grey_copy` is on only for a design whose shots have a colour pattern, and that takes two things.
    # Its RMS must reach this. Grey prints reach 0.006 in coloured light, and pale cards have 0.02.
    min_colour_strength: float = 0.012
    # And the shots must have this share of its energy in common. What they do not share comes from the lighting.
    min_shared_colour: float = 1 / 3
    # Two shots agree on the card's colours if their patterns' cosine reaches this. Grey prints reach 0.66, cards 0.9.
    min_pair_match: float = 0.7

    @property
    def digest(self) -> str:
        return _digest(self)


@lru_cache(8)
def _digest(policy: Policy) -> str:
    return hashlib.sha256(policy.model_dump_json().encode()).hexdigest()[:16]
