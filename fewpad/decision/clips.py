"""Which of a clip's sampled frames decide its verdict."""

from collections.abc import Sequence

from fewpad.results import Verdict


def deciding_frames(alone: Sequence[Verdict]) -> list[int]:
    """The indices of the frames that count, given the verdict that each frame gets alone.

    If any frame is an attack, the lowest-scoring such frame decides alone. In a mean, nine bona fide seconds would
    outvote one second of a screen. Otherwise every frame with a card counts, except where motion hides the design: the
    card is blurred, or is just entering or leaving the picture. If that leaves no frame, all count.
    """
    if attacks := [number for number, verdict in enumerate(alone) if verdict.outcome == "attack"]:
        return [min(attacks, key=lambda number: alone[number].score or 0)]
    with_card = [number for number, verdict in enumerate(alone) if verdict.quad]
    in_motion = [
        number
        for number in with_card
        if alone[number].rule == "hidden_design"
        and ("blurred" in alone[number].reasons or number in (with_card[0], with_card[-1]))
    ]
    return [number for number in with_card if number not in in_motion] or list(range(len(alone)))
