"""Which of a clip's sampled frames decide its verdict."""

from collections.abc import Sequence

from fewpad.results import Verdict


def deciding_frames(alone: Sequence[Verdict]) -> list[int]:
    """The indices of the frames that count, given the verdict that each frame gets alone.

    A frame that is an attack decides alone, or nine genuine seconds would outvote one second of a screen. Otherwise all
    do, except those where motion hides the design: a card that is blurred, or is just coming into view or leaving it.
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
