"""An episode is one design: a few genuine shots, and queries, mostly of other holders, of which some are edited."""

import json
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from experiments.annotated_frames import dlc2021_frames, midv500_frames
from experiments.composites.captures import captured
from experiments.composites.designs import (
    Design,
    RealCard,
    cut_out,
    drawn,
    fictional,
    restyled,
    with_fittings,
    with_real_portraits,
    zoomed,
)
from experiments.composites.drawing import SIZE, Array, blurred, pick, scaled
from experiments.composites.edits import overwrite, swap_portrait
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import rectified

SHOTS, QUERIES = 3, 5
DRAWN_SHARE, FICTIONAL_SHARE = 0.35, 0.04


def real_cards(data: Path) -> dict[str, list[RealCard]]:
    boxes = json.loads((data / "portraits.json").read_text())
    cards: dict[str, list[RealCard]] = {code: [] for code in boxes}
    for frame in dlc2021_frames(data / "dlc2021/clips") + midv500_frames(data / "midv500"):
        flat = cv2.resize(
            rectified(decode(frame.path), frame.quad, (800, 512), repeat_border=True),
            SIZE.tolist(),
            interpolation=cv2.INTER_AREA,
        )
        cards[frame.country].append(RealCard(flat, frame.subject, np.reshape(boxes[frame.country], (2, 2)) * SIZE))
    return cards


class Episodes:
    def __init__(self, cards: dict[str, list[RealCard]], types: Collection[str]) -> None:
        self.real = [card for code in types for card in cards[code]]
        # A design with several holders teaches more, so it is drawn twice as often.
        self.types = [cards[code] for code in types for _ in range(min(2, len({card.holder for card in cards[code]})))]
        self.heads = [cut_out(card.portrait) for card in self.real]

    def __getitem__(self, number: int) -> tuple[Array, Array]:
        """The shots' views and then the queries'; and for each query, where its portrait and its text were edited."""
        rng = np.random.default_rng(number)
        if (source := rng.random()) < DRAWN_SHARE:
            design = drawn(rng, self.real, self.heads)
        else:
            design = fictional(rng) if source > 1 - FICTIONAL_SHARE else restyled(rng, pick(rng, self.types))
            design = zoomed(rng, design) if rng.random() < 0.7 else design
        if rng.random() < (0.5 if source < DRAWN_SHARE else 0.15):
            design = with_real_portraits(rng, design, pick(rng, self.types) if rng.random() < 0.7 else self.real)
        design, holders = with_fittings(rng, design), rng.permutation(8).tolist()
        # People often register one card several times.
        support = holders[:1] * SHOTS if rng.random() < 0.3 else holders[:SHOTS]
        untouched = np.zeros((*SIZE[::-1], 2), np.uint8)
        views = [captured(rng, design.issue(holder), untouched)[0] for holder in support]
        # A genuine face and a pasted one are as likely to be a shot's, so that being known or new is no cue.
        faces = [rng.permutation(holders[SHOTS:] + support[:2])[:2].tolist() for _ in range(QUERIES)]
        queries = [captured(rng, *self.query(rng, design, holder, other)) for holder, other in faces]
        edited = [scaled(layers, np.array(layers.shape[1::-1]) // 16) for _, layers in queries]
        return np.stack(views + [view for view, _ in queries]), np.stack(edited) / np.float32(255)

    def query(self, rng: Generator, design: Design, holder: int, other: int) -> tuple[Array, Array]:
        card = blurred(design.issue(holder), pick(rng, (0, 0, 0, 0.6, 1)))  # an edit may be sharper than the photo
        layers = [np.zeros(SIZE[::-1], np.uint8)] * 2
        if rng.random() < 0.52:
            # Where all frames show one person, so must the edit: "the face differs" would win there, and be useless.
            if design.has_one_holder or rng.random() < 0.72:
                donor, box = design.issue(other), design.box
            else:
                stranger = pick(rng, self.real)
                donor, box = stranger.pixels, stranger.box
            layers[0] = swap_portrait(rng, card, design.box, donor, box)
        if rng.random() < 0.45:
            layers[1] = overwrite(rng, card, design.box, pick(rng, self.real).pixels)
        return card, cv2.merge(layers)
