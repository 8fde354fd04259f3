"""Group cards by their design: average linkage on a sample of their layouts, and the nearest group for the rest."""

import numpy as np
from numpy.typing import NDArray

from fewpad.arrays import Floats
from fewpad.progress import tracked

Bits = NDArray[np.uint8]  # for each card and each way up, the packed signs of its layout

SAMPLE = 1000  # cards that are clustered in a round. The time grows with the cube of this
ROUNDS = 6  # each samples the cards that have no group yet, and so finds rarer designs
AT_ONCE = 1000


def groups_of(layouts: Bits, min_similarity: float) -> list[NDArray[np.intp]]:
    """The indices of each group's cards, the most typical first. Cards that are left after all rounds get none."""
    left, groups = np.random.default_rng(0).permutation(len(layouts)), []
    for _ in range(ROUNDS):
        if not len(left):
            break
        sample, rest = left[:SAMPLE], left[SAMPLE:]
        signs = _signs(layouts[sample])
        linked = _linked(_cosine(np.maximum(*(signs[:, 0] @ signs[:, way].T for way in (0, 1)))), min_similarity)
        # A card that is alone in the sample may have its like among the rest.
        lone = [members[0] for members in linked if len(members) == 1] if len(rest) else []
        linked = [members for members in linked if len(members) > 1 or not len(rest)]
        if not linked:
            left = np.concatenate([rest, sample])
            continue
        centres = np.stack([_centre(signs[members]) for members in linked])
        nearest, similarity = _nearest(layouts, rest, centres)
        for number, members in enumerate(linked):
            joins = (nearest == number) & (similarity >= min_similarity)
            typicality = np.concatenate([_cosine((signs[members] @ centres[number]).max(axis=1)), similarity[joins]])
            groups.append(np.concatenate([sample[members], rest[joins]])[np.argsort(-typicality, kind="stable")])
        left = np.concatenate([rest[similarity < min_similarity], sample[lone]])
    return groups


def _linked(similarities: Floats, min_similarity: float) -> list[list[int]]:
    """Merge the two groups with the highest mean similarity, until that is too low."""
    groups = {number: [number] for number in range(len(similarities))}
    np.fill_diagonal(similarities, -np.inf)
    while True:
        first, second = divmod(int(similarities.argmax()), len(similarities))
        if similarities[first, second] < min_similarity:
            return list(groups.values())
        sizes = len(groups[first]), len(groups[second])
        similarities[first] = similarities[:, first] = np.average(similarities[[first, second]], axis=0, weights=sizes)
        similarities[second] = similarities[:, second] = -np.inf
        groups[first] += groups.pop(second)


def _nearest(layouts: Bits, cards: NDArray[np.intp], centres: Floats) -> tuple[NDArray[np.intp], Floats]:
    nearest, similarity = np.zeros(len(cards), np.intp), np.zeros(len(cards), np.float32)
    for start in tracked(range(0, len(cards), AT_ONCE), "Grouping", "thousand cases"):
        signs = _signs(layouts[cards[start : start + AT_ONCE]])
        products = np.maximum(*(signs[:, way] @ centres.T for way in (0, 1)))
        nearest[start : start + AT_ONCE], similarity[start : start + AT_ONCE] = products.argmax(1), products.max(1)
    return nearest, _cosine(similarity)


def _centre(signs: Floats) -> Floats:
    """The mean, with all the same way up as the first."""
    return signs[np.arange(len(signs)), (signs @ signs[0, 0]).argmax(axis=1)].mean(axis=0)


def _signs(layouts: Bits) -> Floats:
    """Of unit length."""
    bits = np.unpackbits(layouts, axis=2)
    return (bits - np.float32(0.5)) * np.float32(2 / np.sqrt(bits.shape[2]))


def _cosine(of_signs: Floats) -> Floats:
    """Estimate two layouts' cosine from the cosine of their signs, as in SimHash: 0.5 for the signs gives 0.71."""
    return np.sin(np.float32(np.pi / 2) * of_signs)
