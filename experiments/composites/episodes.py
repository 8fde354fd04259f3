"""An episode is one design: genuine photos of a few holders' cards, and composites made from them."""

import json
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from experiments.annotated_frames import dlc2021_frames, midv500_frames
from experiments.composites.captures import captured, evened, resaved
from experiments.composites.designs import (
    Design,
    restyled,
    with_fittings,
    with_optional_lines,
    with_real_portraits,
    zoomed,
)
from experiments.composites.drawing import SIZE, Array, pick, scaled
from experiments.composites.drawn_designs import drawn, fictional
from experiments.composites.edits import overwrite, swap_face, swap_portrait
from experiments.composites.portraits import RealCard, cut_out, with_skin_tone
from fewpad.detector.composite_networks import grain
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import halved, rectified

GENUINE, EDITED = 5, 8
PHOTOGRAPHED = 2  # of the edited
EVENED_SHARE = 0.3  # of genuine and edited photos alike, or it would be a cue
DRAWN_SHARE, FICTIONAL_SHARE = 0.3, 0.09
PHOTO = np.dtype(
    [
        ("view", np.uint8, (256, 400, 3)),
        ("grain", np.float16, (64, 100, 6)),
        ("edited", np.uint8, (16, 25, 2)),  # how much of each region: its portrait, and its text
        ("sources", np.int8, 2),  # the genuine photos that it was made from, which must not be its shots
    ]
)


def real_cards(data: Path, types: Collection[str]) -> dict[str, list[RealCard]]:
    boxes = json.loads((data / "portraits.json").read_text())
    cards: dict[str, list[RealCard]] = {code: [] for code in types}
    for frame in dlc2021_frames(data / "dlc2021/clips") + midv500_frames(data / "midv500"):
        if frame.country in types:
            flat = rectified(decode(frame.path), frame.quad, (SIZE[0], SIZE[1]), repeat_border=True)
            cards[frame.country].append(RealCard(flat, frame.subject, np.reshape(boxes[frame.country], (2, 2)) * SIZE))
    return cards


class Episodes:
    def __init__(self, cards: dict[str, list[RealCard]]) -> None:
        self.real = [card for frames in cards.values() for card in frames]
        # A design with several holders teaches more, so it is drawn three times as often.
        self.types = [frames for frames in cards.values() for _ in range(min(3, len({c.holder for c in frames})))]
        self.heads = [cut_out(card.portrait) for card in self.real]

    def __getitem__(self, number: int) -> Array:
        """Records of type `PHOTO`, the genuine ones first."""
        rng, photos = np.random.default_rng(number), np.zeros(GENUINE + EDITED, PHOTO)
        design, holders = self.design(rng), rng.permutation(8).tolist()
        if rng.random() < 0.35:  # people often register one card several times
            holders[1:3] = holders[:1] * 2
        genuine = [captured(rng, design.issue(holder), is_photo=design.is_photo) for holder in holders[:GENUINE]]
        boxes = [cv2.perspectiveTransform(design.box[None].astype(float), matrix)[0] for _, matrix in genuine]
        for index, photo in enumerate(photos):
            source, donor = (index, index) if index < GENUINE else rng.permutation(GENUINE)[:2]
            view, box, layers = genuine[source][0], boxes[source], np.zeros((*SIZE[::-1], 2), np.uint8)
            is_evened = rng.random() < EVENED_SHARE
            if GENUINE <= index < GENUINE + PHOTOGRAPHED:  # the edit shares the card's light and noise
                card, other = (
                    design.issue(holder) for holder in rng.choice(holders[GENUINE:], 2, replace=False).tolist()
                )
                layers = self.edit(rng, card, design.box, other, design.box, is_photographed=True, keeps_grain=False)
                view, matrix = captured(rng, card, is_photo=design.is_photo)
                layers = cv2.warpPerspective(layers, matrix, SIZE.tolist(), flags=cv2.INTER_NEAREST)
                box = cv2.perspectiveTransform(design.box[None].astype(float), matrix)[0]
            elif index > GENUINE:
                view, other, other_box = view.copy(), genuine[donor][0], boxes[donor]
                # Where all frames show one person, so must the edit, or "the face differs" would be a cue.
                if not design.has_one_holder and rng.random() < 0.15:
                    stranger = pick(rng, self.real)
                    other, other_box = stranger.pixels, stranger.box
                layers = self.edit(rng, view, box, other, other_box, is_photographed=False, keeps_grain=not is_evened)
            view = with_skin_tone(rng, view, box) if rng.random() < 0.3 else view
            view = evened(rng, view) if is_evened else resaved(rng, view)
            photo["view"], photo["grain"], photo["sources"] = halved(view, 1), grain(view), (source, donor)
            photo["edited"] = scaled(layers[2::4, 2::4], SIZE // 32)
        return photos

    def design(self, rng: Generator) -> Design:
        if (source := rng.random()) < DRAWN_SHARE:
            design = drawn(rng, self.real, self.heads)
        else:
            design = fictional(rng) if source > 1 - FICTIONAL_SHARE else restyled(rng, pick(rng, self.types))
            design = zoomed(rng, design) if rng.random() < (0.6 if design.is_photo else 0.3) else design
        if rng.random() < (0.4 if source < DRAWN_SHARE else 0.12):
            design = with_real_portraits(rng, design, pick(rng, self.types) if rng.random() < 0.7 else self.real)
        return with_fittings(rng, with_optional_lines(rng, design) if rng.random() < 0.35 else design)

    def edit(
        self,
        rng: Generator,
        card: Array,
        box: Array,
        donor: Array,
        donor_box: Array,
        *,
        is_photographed: bool,
        keeps_grain: bool,
    ) -> Array:
        """In place. It returns the covers of the edits to the portrait and to the text.

        A swapped face shows only in its grain. Without that it would teach the network to guess.
        """
        portrait = text = np.zeros(SIZE[::-1], np.uint8)
        is_paper = rng.random() < (0.35 if is_photographed else 0.05)
        if (choice := rng.random()) < 0.25 and keeps_grain:
            portrait = swap_face(rng, card, box, donor, donor_box)
        elif choice < 0.85:
            portrait = swap_portrait(rng, card, box, donor, donor_box, is_paper=is_paper, is_printed=is_photographed)
        if choice >= 0.85 or rng.random() < 0.5:
            text = overwrite(rng, card, box, pick(rng, self.real).pixels, is_paper=is_paper)
        return cv2.merge([portrait, text])
