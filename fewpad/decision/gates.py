"""The quality gates: flaws that keep a photo from passing. To add one, write its class and list it in `Gates`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from fewpad.arrays import Pixels
from fewpad.imaging import measures, quality
from fewpad.imaging.geometry import area, card_size, share_outside, size_of
from fewpad.imaging.outline import outline_spill
from fewpad.imaging.quality import Flaws, Measures
from fewpad.imaging.views import Card

Trait = Literal["design", "surface", "colour"]


class PolicySection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Gate(PolicySection):
    enabled: bool = True
    # What this flaw makes unreadable. Blur hides the surface, so a blurred photo with a low score is a retry.
    hides: tuple[Trait, ...] = ("design", "surface", "colour")

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        """`flat` is the rectified card. A shot keeps these values, by name."""
        return {}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        """A sentence, if the photo fails. `usual` is of the country's bona fide shots, and NaN without any."""
        raise NotImplementedError

    def hidden(self, photo: Measures) -> set[Trait]:
        return set(self.hides)


class SeveralCards(Gate):
    hides: tuple[Trait, ...] = ("design",)
    min_area_share: float = 0.3  # of the largest card's. A smaller one is in the background

    def count(self, cards: list[Card]) -> int:
        return sum(area(card.quad) >= self.min_area_share * area(cards[0].quad) for card in cards)

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        return "The photo shows more than one card." if photo["cards"] > 1 else None


class CutOff(Gate):
    hides: tuple[Trait, ...] = ("design",)
    max_outside: float = 0.05
    max_outside_unmatched: float = 0.005  # a corner that is guessed may be why it matches no design

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        shown = dict(zip(("shown_length", "shown_height"), quality.shown_at_border(card), strict=True))
        return shown | {"outside": share_outside(card.quad, size_of(card.pixels))}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        # The finder cannot see how far a card goes on past the border, but the design's shape tells.
        shares = (photo["shown_length"] / usual["aspect"], photo["shown_height"] * usual["aspect"])
        is_cut = photo["outside"] > self.max_outside or any(0 < share < 1 - self.max_outside for share in shares)
        touches = photo["shown_length"] + photo["shown_height"] > 0 or photo["outside"] > self.max_outside_unmatched
        may_be_cut = photo["unmatched"] > 0 and touches
        return "Part of the card lies outside the photo." if is_cut or may_be_cut else None


class CardTooSmall(Gate):
    hides: tuple[Trait, ...] = ("design", "surface")
    min_size: tuple[int, int] = (500, 280)

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        length, height = card_size(card.quad)
        return {"length": length, "aspect": length / height}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        length, height = photo["length"], photo["length"] / photo["aspect"]
        if length < self.min_size[0] - 0.5 or height < self.min_size[1] - 0.5:
            needed = " x ".join(map(str, self.min_size))
            return f"The card spans {length:.0f} x {height:.0f} pixels, and needs at least {needed}."
        return None


class Blurred(Gate):
    hides: tuple[Trait, ...] = ("design", "surface")
    max_blur: float = 2.6  # pixels of the flat card
    min_detail: float = -30  # decibels
    # A card with less detail than `modest_detail` may also have at most `max_detail_loss` less than the shots.
    modest_detail: float = -24
    max_detail_loss: float = 7

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        return {"blur": measures.blur_radius(flat), "detail": quality.detail_of(card)}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        if photo["detail"] < self.min_detail or photo["blur"] > self.max_blur:
            return "The card is blurred."
        if photo["detail"] < self.modest_detail and photo["detail"] < usual["detail"] - self.max_detail_loss:
            return "The card is far softer than in this country's support photos."
        return None


class Glare(Gate):
    max_share: float = 0.1  # beyond what is usual, as in scans of a white card

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        return {"glare": measures.glare_share(flat)}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        is_burnt = photo["glare"] > usual.get("glare", 0) + self.max_share
        return "Glare or overexposure hides part of the card." if is_burnt else None


class TooDark(Gate):
    min_brightness: float = 50  # of 255
    min_brightness_for_design: float = 25  # the layout can be read in less light than the surface

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        return {"brightness": measures.brightness(flat)}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        return "The card is too dark." if photo["brightness"] < self.min_brightness else None

    def hidden(self, photo: Measures) -> set[Trait]:
        return {t for t in self.hides if t != "design" or photo["brightness"] < self.min_brightness_for_design}


class OverCompressed(Gate):
    # DLC-2021's video frames round levels to 8 and slopes to 50. JPEG quality 28 rounds levels to 29, and 20 to 40.
    max_level_step: float = 35
    max_slope_step: float = 58

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        level_step, slope_step = measures.jpeg_steps(middle := quality.middle_of(card))
        return {"level_step": level_step, "slope_step": slope_step, "flatness": measures.flat_share(middle)}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        is_coarse = photo["level_step"] > self.max_level_step or photo["slope_step"] > self.max_slope_step
        return "The photo is so compressed that the card's surface is lost." if is_coarse else None


class SwappedChannels(Gate):
    hides: tuple[Trait, ...] = ("surface", "colour")
    # With red and blue exchanged: the cosine to the design's colours, and its gain.
    min_match: float = 0.4
    min_gain: float = 0.2

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        if photo["swapped_colour_match"] > max(self.min_match, photo["colour_match"] + self.min_gain):
            return "Red and blue are exchanged, as in OpenCV's BGR arrays. Pass RGB (`array[..., ::-1]`), or the file."
        return None


class UnclearColours(Gate):
    """Contrast changes how much colour shows, but not where it lies. A verdict on colour needs the two to agree."""

    hides: tuple[Trait, ...] = ("colour",)
    min_colour_kept: float = 0.3  # as in the veto `grey_copy`
    max_grey_match: float = 0.4  # grey prints reach 0.28, and real cards lie above 0.5, in any light
    min_match: float = 0.3

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        is_faded = photo["colour_kept"] < self.min_colour_kept and photo["colour_match"] > self.max_grey_match
        is_garish = photo["colour_kept"] >= self.min_colour_kept and photo["colour_match"] < self.min_match
        return "The card's colours are washed out or distorted." if is_faded or is_garish else None


class UnclearPart(Gate):
    """Short of the veto `composite`. A finger or a grainy portrait can give as much, so a person should look."""

    hides: tuple[Trait, ...] = ()
    max_log_odds: float = 0.25

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        is_odd = photo["seam_log_odds"] > self.max_log_odds
        return "Part of the card is unclear. Keep fingers, shadows and glare off it." if is_odd else None


class FlatPicture(Gate):
    """A picture of the card from the web: bare, on a plain canvas, or pasted onto a photo."""

    hides: tuple[Trait, ...] = ("surface",)
    max_blank: float = 0.7
    min_spill: float = 0.04  # pasted pictures give about 0.01, and nearly all photos more than 0.045

    def measure(self, card: Card, flat: Pixels) -> dict[str, float]:
        return {"blank_surround": quality.blank_surround(card, flat), "outline_spill": outline_spill(card)}

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        # Crops and scans are judged where a bona fide shot is one. With no shot, the caller's `cropped=True` counts.
        is_unexpected = usual["max_blank_surround"] <= self.max_blank and (usual["shots"] or not photo["declared_crop"])
        if is_unexpected and photo["blank_surround"] > self.max_blank:
            return "The card has nothing around it, as in a scan. A camera photo is needed, with its surroundings."
        if is_unexpected and photo["outline_spill"] < self.min_spill <= usual.get("outline_spill", 1):
            return "The card looks pasted onto the photo. Send the camera's own photo, at its full size."
        return None


class Specimen(Gate):
    hides: tuple[Trait, ...] = ()
    max_similarity: float = 0.98  # no photo through a lens comes this close

    def flaw(self, photo: Measures, usual: Measures) -> str | None:
        is_artwork = photo["specimen_similarity"] > self.max_similarity
        return "This is the specimen's artwork, not a photo of a card." if is_artwork else None


class Gates(PolicySection):
    """Each field's name is its flaw's code."""

    several_cards: SeveralCards = SeveralCards()
    cut_off: CutOff = CutOff()
    card_too_small: CardTooSmall = CardTooSmall()
    blurred: Blurred = Blurred()
    glare: Glare = Glare()
    too_dark: TooDark = TooDark()
    over_compressed: OverCompressed = OverCompressed()
    swapped_channels: SwappedChannels = SwappedChannels()
    unclear_colours: UnclearColours = UnclearColours()
    unclear_part: UnclearPart = UnclearPart()
    flat_picture: FlatPicture = FlatPicture()
    specimen: Specimen = Specimen()

    def measure(self, card: Card, flat: Pixels) -> Measures:
        return Measures(item for _, gate in self for item in gate.measure(card, flat).items())

    def flaws(self, photo: Measures, usual: Measures) -> Flaws:
        flaws = {code: sentence for code, gate in self if gate.enabled and (sentence := gate.flaw(photo, usual))}
        # A small card is soft for want of pixels, and the remedy is to come closer.
        return {code: text for code, text in flaws.items() if code != "blurred" or "card_too_small" not in flaws}

    def hidden(self, flaws: Flaws, photo: Measures) -> set[Trait]:
        return {trait for code, gate in self if code in flaws for trait in gate.hidden(photo)}
