"""Two FAISS indices of the kept cases, in memory: their photos' hashes, and their cards' layouts.

They only draw up shortlists. Each hit is then read from the store, so a deleted case can never match.
"""

import time
from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.cases.photo_hash import COARSE, SIGNS, WIDTH, stored_form
from fewpad.detector.features import LAYOUT, Features
from fewpad.detector.parts import unit
from fewpad.runtime.vector_index import VectorIndex
from fewpad.storage.database import CASES_AT_ONCE
from fewpad.storage.shots import HASH
from fewpad.storage.store import Store

MAX_FRAMES = 8  # of one case, whose hashes are kept. A hash's id is case * MAX_FRAMES + frame
PHOTO_SHORTLIST, CARD_SHORTLIST = 256, 32
LAYOUT_BYTES = 128  # of a layout's signs that are searched, spread over the card
MIN_COARSE_COSINE, MIN_LAYOUT_COSINE = 0.9, 0.74  # copies, and photos of one card, seldom lie lower
PRUNING_SECONDS = 600  # at most this long after a case has expired, the next search drops it


def sketches_of(frames: Sequence[Features]) -> tuple[bytes, bytes]:
    """What a case keeps for searching: each frame's hash, and the signs of the first frame's layout as bits."""
    photos = np.array([stored_form(frame) for frame in frames[:MAX_FRAMES] if HASH in frame], "<f2")
    return photos.tobytes(), np.packbits(frames[0][LAYOUT] > 0, axis=1).tobytes()


def hashes_in(stored: Sequence[tuple[int, bytes]]) -> tuple[list[int], Floats]:
    """From cases' ids and stored hashes, each frame's id and hash."""
    ids = [number * MAX_FRAMES + n for number, content in stored for n in range(len(content) // (2 * WIDTH))]
    return ids, np.frombuffer(b"".join(row[1] for row in stored), "<f2").reshape(-1, WIDTH).astype(np.float32)


class ReuseIndex:
    """Call it within a transaction, and `catch_up` first."""

    def __init__(self, store: Store, layout_width: int) -> None:
        self._store, self._layout_bytes = store, -(-layout_width // 8)
        self._searched = np.linspace(0, self._layout_bytes - 1, LAYOUT_BYTES).astype(int)
        self.clear()

    def __len__(self) -> int:
        return len(self._cards)

    def clear(self) -> None:
        self._photos, self._cards = VectorIndex(len(COARSE)), VectorIndex(LAYOUT_BYTES, "hamming")
        self._newest: tuple[int, bytes, bytes] | None = None
        self._revision, self._pruned_at = 0, time.monotonic()

    def catch_up(self) -> None:
        """Drop deleted cases and add new ones. Writes are serialised, so new cases are those past the newest id."""
        sql, revision = self._store.sql, self._store.header().revision
        query = "SELECT * FROM case_sketches WHERE id = $1"
        if self._newest and sql.execute(query, self._newest[:1]).fetchone() != self._newest:
            self.clear()  # a restored backup gives the same ids to other cases, and a new model drops the layouts
        if self._newest and (revision != self._revision or time.monotonic() > self._pruned_at + PRUNING_SECONDS):
            kept = [number for (number,) in sql.execute("SELECT id FROM case_sketches")]
            for index, frames in ((self._photos, MAX_FRAMES), (self._cards, 1)):
                index.remove(index.ids[~np.isin(index.ids // frames, kept)])
            self._pruned_at = time.monotonic()
        self._revision = revision
        query = f"SELECT * FROM case_sketches WHERE id > $1 ORDER BY id LIMIT {CASES_AT_ONCE}"
        while rows := sql.execute(query, (self._newest[0] if self._newest else 0,)).fetchall():
            self._add(rows)

    def like_photo(self, photo: Features) -> list[int]:
        """The ids of the cases with the nearest hashes, under any flip."""
        cosines, ids = self._photos.search(unit((photo[HASH][0] * SIGNS)[:, COARSE]), PHOTO_SHORTLIST)
        is_near = (ids >= 0) & (cosines >= MIN_COARSE_COSINE)
        nearest = ids[is_near][np.argsort(-cosines[is_near])[:PHOTO_SHORTLIST]]
        return np.unique(nearest // MAX_FRAMES).tolist()

    def like_card(self, photo: Features) -> list[int]:
        """The ids of the cases with the nearest layouts, either way up, the nearest first."""
        signs = np.packbits(photo[LAYOUT] > 0, axis=1).take(self._searched, axis=1)
        bits, ids = self._cards.search(signs, CARD_SHORTLIST)
        is_near = (ids >= 0) & (np.cos(np.pi * bits / (8 * LAYOUT_BYTES)) >= MIN_LAYOUT_COSINE)
        return list(dict.fromkeys(ids[is_near][np.argsort(bits[is_near])[:CARD_SHORTLIST]].tolist()))

    def _add(self, rows: list[tuple[int, bytes, bytes]]) -> None:
        try:
            ids, photos = hashes_in([row[:2] for row in rows])
            layouts = np.frombuffer(b"".join(row[2] for row in rows), np.uint8).reshape(-1, 2, self._layout_bytes)
        except (ValueError, TypeError) as error:
            raise self._store.damage("a case's sketches cannot be read") from error
        self._photos.add(unit(photos[:, COARSE]), ids)
        self._cards.add(layouts[:, 0].take(self._searched, axis=1), [number for number, _, layout in rows if layout])
        self._newest = rows[-1]
