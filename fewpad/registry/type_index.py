"""Find the registered designs nearest to a card. FAISS searches them exactly, or by their signs if there are many."""

import json
import zlib
from collections.abc import Callable, Iterable

import numpy as np

from fewpad.detector.vector_index import VectorIndex
from fewpad.imaging.geometry import Floats
from fewpad.registry.store import AMONG, Store

MOST_EXACT = 250  # countries
SHORTLIST = 48  # vectors for each way up, whose countries are then compared exactly
SLOTS = 1024  # a vector's id is its country's times this, plus its class's place


def put_design(store: Store, country: int, references: Floats) -> None:
    vectors = references.astype("<f2").tobytes()
    sketches = _sketches(references.astype("<f2")).tobytes()
    checksums = json.dumps({"sketches": zlib.crc32(sketches), "vectors": zlib.crc32(vectors)})
    store.sql.execute("REPLACE INTO designs VALUES (?, ?, ?, ?)", (country, checksums, sketches, vectors))


class TypeIndex:
    """Follows the store from change to change. Call it within a reading transaction.

    `derive` makes a country's vectors from its shots. It is used where the stored ones are missing or damaged,
    and those countries are noted in `repaired`.
    """

    def __init__(self, store: Store, width: int, derive: Callable[[int], Floats]) -> None:
        self._store, self._width, self._derive = store, width, derive
        self._sketch_bytes = _sketches(np.zeros((1, width))).shape[1]
        self._names: dict[int, str] = {}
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
            found = zip(shortlist, [float((own @ layouts.T).max()) for own in shortlist.values()], strict=True)
        nearest: dict[str, float] = {}
        for name, similarity in sorted(((self._names[c], s) for c, s in found), key=lambda pair: (-pair[1], pair[0])):
            nearest.setdefault(name, similarity)
        return nearest

    def _catch_up(self) -> None:
        sql, revision = self._store.sql, self._store.header().revision
        if revision == self._revision:
            return
        # Until this has finished, the index counts as empty, so an error cannot leave it half done.
        since, self._revision = self._revision, -1
        (count,) = sql.execute("SELECT count(*) FROM countries").fetchone()
        if since < 0 or revision < since or self.is_exact != (count <= MOST_EXACT):
            self.is_exact, self._names, since = count <= MOST_EXACT, {}, -1
            self._index = VectorIndex(self._width) if self.is_exact else VectorIndex(self._sketch_bytes, "hamming")
        changed = dict(sql.execute("SELECT id, name FROM countries WHERE revision > ?", (since,)))
        self._forget(changed.keys() & self._names.keys())
        if len(self._names) + len(changed) != count:
            self._forget(self._names.keys() - {number for (number,) in sql.execute("SELECT id FROM countries")})
        if rows := self._read("vectors" if self.is_exact else "sketches", list(changed)):
            ids = [country * SLOTS + place for country, own in rows.items() for place in range(len(own))]
            self._index.add(np.concatenate(list(rows.values())), np.array(ids))
        self._names |= changed
        self._revision = revision

    def _forget(self, countries: Iterable[int]) -> None:
        if gone := [country for country in countries if self._names.pop(country)]:
            ids = self._index.ids
            self._index.remove(ids[np.isin(ids // SLOTS, gone)])

    def _read(self, column: str, countries: list[int]) -> dict[int, np.ndarray]:
        query = f"""SELECT country, iif(json_valid(checksums), json_extract(checksums, '$.{column}'), NULL),
            CAST({column} AS BLOB) FROM designs WHERE country {AMONG}"""
        rows = self._store.sql.execute(query, (json.dumps(countries),))
        sound = {country: content for country, checksum, content in rows if zlib.crc32(content) == checksum}
        arrays: dict[int, np.ndarray] = {}
        for country in countries:
            if country not in sound:
                self.repaired.add(country)
                vectors = self._derive(country).astype("<f2")
                sound[country] = (vectors if column == "vectors" else _sketches(vectors)).tobytes()
            if column == "vectors":
                arrays[country] = np.frombuffer(sound[country], "<f2").reshape(-1, self._width).astype(np.float32)
            else:
                arrays[country] = np.frombuffer(sound[country], np.uint8).reshape(-1, self._sketch_bytes)
        return arrays


def _sketches(vectors: Floats) -> np.ndarray:
    """One bit a value. The share of bits in which two differ follows the angle between them."""
    return np.packbits(vectors > 0, axis=1)
