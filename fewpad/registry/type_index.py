"""Find the registered designs nearest to a card, with FAISS: exactly up to 250 countries, and then by sign hashes."""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from fewpad.arrays import Floats
from fewpad.runtime.vector_index import VectorIndex
from fewpad.storage.backend import among
from fewpad.storage.store import Store

MAX_EXACT = 250  # countries
SHORTLIST = 48  # hits for each orientation of the card. After a search by hashes, their countries are ranked exactly
SLOTS = 1024  # a vector's id is country * SLOTS + the index of its class


def put_design(store: Store, country: int, references: Floats) -> None:
    vectors = references.astype("<f2").tobytes()
    sketches = _sketches(references.astype("<f2")).tobytes()
    checksums = json.dumps({"sketches": zlib.crc32(sketches), "vectors": zlib.crc32(vectors)})
    store.sql.execute("DELETE FROM designs WHERE country = $1", (country,))
    store.sql.execute("INSERT INTO designs VALUES ($1, $2, $3, $4)", (country, checksums, sketches, vectors))


class TypeIndex:
    """An index in memory that catches up with the store at each search. Call it within a reading transaction.

    `derive` makes a country's vectors from its shots. It is used where the stored ones are missing or damaged,
    and those countries are noted in `repaired`.
    """

    def __init__(self, store: Store, width: int, derive: Callable[[int], Floats]) -> None:
        self._store, self._width, self._derive = store, width, derive
        self._sketch_bytes = _sketches(np.zeros((1, width))).shape[1]
        self._names: dict[int, str] = {}
        self._revisions: dict[int, int] = {}  # by country
        self._revision = -1
        self._index: VectorIndex
        self.is_exact = True
        self.repaired: set[int] = set()

    def nearest(self, layouts: Floats) -> dict[str, float]:
        """Names with their best similarity to any of the layouts, best first."""
        self._catch_up()
        if not self._names:
            return {}
        values, ids = self._index.search(layouts if self.is_exact else _sketches(layouts), SHORTLIST)
        if self.is_exact:
            found = zip((ids[ids >= 0] // SLOTS).tolist(), values[ids >= 0].tolist(), strict=True)
        else:
            shortlist = self._read("vectors", np.unique(ids[ids >= 0] // SLOTS).tolist())
            found = zip(shortlist, [float((rows @ layouts.T).max()) for rows in shortlist.values()], strict=True)
        nearest: dict[str, float] = {}
        for name, similarity in sorted(((self._names[c], s) for c, s in found), key=lambda pair: (-pair[1], pair[0])):
            nearest.setdefault(name, similarity)
        return nearest

    def _catch_up(self) -> None:
        sql, revision = self._store.sql, self._store.header().revision
        if revision == self._revision:
            return
        # Until this has finished, the index counts as empty, so an error cannot leave it half done.
        was_whole, self._revision = self._revision >= 0, -1
        countries = sql.execute("SELECT id, name, revision FROM countries").fetchall()
        if not was_whole or self.is_exact != (len(countries) <= MAX_EXACT):
            self.is_exact, self._revisions = len(countries) <= MAX_EXACT, {}
            self._index = VectorIndex(self._width) if self.is_exact else VectorIndex(self._sketch_bytes, "hamming")
        revisions = {country: changed_at for country, _, changed_at in countries}
        if gone := [country for country, _ in self._revisions.items() - revisions.items()]:
            self._index.remove(self._index.ids[np.isin(self._index.ids // SLOTS, gone)])
        changed = [country for country, _ in revisions.items() - self._revisions.items()]
        if rows := self._read("vectors" if self.is_exact else "sketches", sorted(changed)):
            ids = [country * SLOTS + index for country, block in rows.items() for index in range(len(block))]
            self._index.add(np.concatenate(list(rows.values())), np.array(ids))
        self._names = {country: name for country, name, _ in countries}
        self._revisions, self._revision = revisions, revision

    def _read(self, column: str, countries: list[int]) -> dict[int, np.ndarray]:
        query, intact = f"SELECT country, checksums, {column} FROM designs WHERE country {among(countries)}", {}
        for country, checksums, content in self._store.sql.execute(query):
            with suppress(ValueError, TypeError, KeyError):
                if zlib.crc32(content) == json.loads(checksums)[column]:
                    intact[country] = content
        arrays: dict[int, np.ndarray] = {}
        for country in countries:
            if country not in intact:
                self.repaired.add(country)
                vectors = self._derive(country).astype("<f2")
                intact[country] = (vectors if column == "vectors" else _sketches(vectors)).tobytes()
            if column == "vectors":
                arrays[country] = np.frombuffer(intact[country], "<f2").reshape(-1, self._width).astype(np.float32)
            else:
                arrays[country] = np.frombuffer(intact[country], np.uint8).reshape(-1, self._sketch_bytes)
        return arrays


def _sketches(vectors: Floats) -> np.ndarray:
    """Sign hashes, one bit a value. The Hamming distance of two follows the angle between their vectors."""
    return np.packbits(vectors > 0, axis=1)
