"""What the viewfinder is told about a small preview. It runs a check's finder and gates, and nothing that scores."""

from dataclasses import dataclass
from functools import lru_cache

from fewpad.arrays import Pixels
from fewpad.decision.documents import sides_of
from fewpad.decision.gates import Gates
from fewpad.detector.embedding import Embedding, corners_of, layout_of, locate
from fewpad.detector.features import LAYOUT
from fewpad.errors import ImageError
from fewpad.imaging.decode import decode, format_and_size
from fewpad.imaging.quality import FLAT_SIZE, Measures
from fewpad.imaging.views import Card, flat_view
from fewpad.registry.registry import Registry
from fewpad.results import Corners, Country
from fewpad.runtime.parallel import Job, together

# The gates that an honest customer can satisfy by moving the phone, in the order in which they are mentioned.
# The other gates look for forgeries, so they must stay silent.
GUIDING_GATES = ("several_cards", "cut_off", "too_dark", "card_too_small", "glare", "blurred")


@dataclass(frozen=True)
class Guidance:
    hint: str  # `ready`, `no_card` or a gate's code
    quad: Corners | None = None  # in the preview's pixels
    side: int | None = None  # which side is shown, if it is of a document with several
    sides: int = 1


class Guide:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._place = lru_cache(1024)(lambda revision, country: _place(country, registry.countries()))

    def guidance(self, preview: bytes) -> Guidance:
        if format_and_size(preview)[0] != "JPEG":
            raise ImageError("A preview must be a JPEG.")
        return together(Job(lambda: self._guidance(decode(preview))))[0]  # which keeps BLAS to one thread

    def _guidance(self, pixels: Pixels) -> Guidance:
        model = self._registry.model
        finder = (model.settings.finder_backbone, model.finder) if model.finder else None
        if not (cards := locate(pixels, "preview", finder)):
            return Guidance("no_card")
        flat, quad = flat_view(cards[0], FLAT_SIZE), corners_of(cards[0].quad)
        layout = Embedding("preview", model.fingerprint, quad, {}, {LAYOUT: layout_of(model, flat)})
        side, sides = self._place(self._registry.revision(), self._registry.identify(layout).country)
        return Guidance(_hint(model.policy.gates, cards, flat), quad, side, sides)


def _hint(gates: Gates, cards: list[Card], flat: Pixels) -> str:
    if cards[0].is_crop:  # it fills the picture, and would be judged without its edges
        return "cut_off"
    measures = Measures(cards=gates.several_cards.count(cards))
    for code in GUIDING_GATES:
        gate = getattr(gates, code)
        measures.update(gate.measure(cards[0], flat))
        if gate.enabled and gate.flaw(measures, Measures()):
            return code
    return "ready"


def _place(country: str | None, countries: list[Country]) -> tuple[int | None, int]:
    """Which side of its document a country is, and of how many. Two editions of a front are one side."""
    members = sides_of(country, countries) if country else []
    side_of = {member.name: (member.side or member.name).casefold() for member in countries if member.name in members}
    sides = sorted({*side_of.values()})
    return (sides.index(side_of[country]), len(sides)) if country in side_of and len(sides) > 1 else (None, 1)
