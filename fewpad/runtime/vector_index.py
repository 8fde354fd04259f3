"""Exact nearest-neighbour search. This is the only module that imports FAISS."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewpad.runtime.parallel import delaying_forks


@contextmanager
def _faiss() -> Iterator[Any]:
    """FAISS, kept to the calling thread. OpenMP's threads hang a forked child, and on macOS crash beside torch's."""
    with delaying_forks():
        if sys.platform == "darwin":  # there FAISS and torch each bring a libomp, and the second would abort
            os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
        import faiss

        # The count belongs to this thread, and torch may share it, so it is set and put back each time.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            yield faiss
        finally:
            faiss.omp_set_num_threads(threads)


class VectorIndex:
    """`l2` gives squared distances. `hamming` takes bits packed into `width` bytes."""

    def __init__(self, width: int, metric: Literal["inner_product", "l2", "hamming"] = "inner_product") -> None:
        with _faiss() as faiss:
            if metric == "hamming":
                self._index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(8 * width))
            else:
                self._index = faiss.IndexIDMap((faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(width))

    def __len__(self) -> int:
        return self._index.ntotal

    @property
    def ids(self) -> NDArray[np.int64]:
        with _faiss() as faiss:
            return faiss.vector_to_array(self._index.id_map)

    def add(self, vectors: NDArray[Any], ids: ArrayLike | None = None) -> None:
        """Without ids, they count on from the number of vectors held."""
        numbers = len(self) + np.arange(len(vectors)) if ids is None else ids
        with _faiss():
            self._index.add_with_ids(vectors, np.asarray(numbers, np.int64))

    def remove(self, ids: ArrayLike) -> None:
        with _faiss() as faiss:
            self._index.remove_ids(faiss.IDSelectorBatch(np.asarray(ids, np.int64)))

    def search(self, queries: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Values and ids, a row for each query, nearest first. Past the last vector the id is -1."""
        with _faiss():
            return self._index.search(queries, count)
