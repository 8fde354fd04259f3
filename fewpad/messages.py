"""The sentence of a verdict that is safe to show to the person being checked.

It says what to do next. Attacks and near misses get the same sentence, so that it tells an attacker nothing.
"""

from collections.abc import Collection

ACCEPTED = "Thank you. Your photo has been received, and you do not need to send another."
NOT_CONFIRMED = (
    "We could not confirm your document from this photo. Please take a new photo of the original card, in even light. "
    "If that does not work, contact support."
)
UNDER_REVIEW = "We need to take a closer look at your document. Please wait to hear from us: no new photo is needed."
OTHER_DOCUMENT = "We cannot accept this document here. Please use the one that was asked for, or contact support."
CAMERA_PHOTO = (
    "We need a photo taken with a camera, not a scan or a cut-out. Please lay the card on a table, and photograph it "
    "with some of the table around it."
)
ORIGINAL_FILE = "Please send the photo just as your camera saved it, with no filter or compression."

SCORE_MISSES = ("below_threshold", "too_close_to_call")
# For a retry, the first that applies. A scan is often burnt out too, so its real cause comes before `glare`.
BY_REASON = {
    "not_checked": "Something went wrong on our side. Please send the same photo again in a moment.",
    "unreadable": "We could not use this file. Please take a new photo of the card, and send it unedited.",
    "no_card": "We could not find a card. Please take a photo that shows the whole card.",
    "several_cards": "Please take a photo with only one card in it.",
    "flat_picture": CAMERA_PHOTO,
    "specimen": CAMERA_PHOTO,
    "cut_off": "Please take a new photo that shows all four corners of the card.",
    "too_dark": "The photo is too dark. Please take a new one in more light.",
    "glare": "Light reflects off the card. Please take a new photo with no flash, away from lamps.",
    "card_too_small": "Please take a new photo from closer, so that the card nearly fills the picture.",
    "blurred": "The photo is not sharp. Please hold the camera still, let it focus, and take a new one.",
    "over_compressed": ORIGINAL_FILE,
    "swapped_channels": ORIGINAL_FILE,
    "unclear_colours": "Please take a new photo in plain white light, with no filter.",
    "unclear_part": "Please take a new photo with no fingers, shadows or reflections on the card.",
    "missing_side": "Please send a photo of each side of the card.",
}


def message_for(outcome: str, rule: str, reasons: Collection[str], review: bool) -> str:
    if outcome == "bona_fide":
        return ACCEPTED
    if review and rule not in SCORE_MISSES:  # a score near the threshold sets `review` too, and that must not show
        return UNDER_REVIEW
    if outcome == "unknown_type":
        return OTHER_DOCUMENT
    if outcome == "attack" or rule in SCORE_MISSES:
        return NOT_CONFIRMED
    return next((message for code, message in BY_REASON.items() if code in reasons), NOT_CONFIRMED)
