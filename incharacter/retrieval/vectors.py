"""A FAISS index chosen by size: exact when small, and IVF with 8-bit codes when large."""

import math
from collections.abc import Callable

import faiss
import numpy as np

from incharacter.core.progress import track_progress

MAX_EXACT_ROWS = 30_000
NEIGHBOUR_COUNT = 100
_TARGET_RECALL = (
    0.975  # on the sample that tunes it, which leaves a margin over .95 on other queries
)
_MIN_PROBE_FRACTION = 1 / 16
_BATCH_SIZE, _TRAINING_ROWS_PER_CLUSTER = 20_000, 40
type VectorProvider = Callable[[np.ndarray], np.ndarray]
"""Returns the unit vectors for an array of row indices."""


def extend_index(
    index: faiss.Index, row_count: int, get_vectors: VectorProvider, queries: np.ndarray
) -> faiss.Index:
    """Return `index` extended to `row_count` rows, calling `get_vectors` for new rows only.

    `queries` are typical query vectors, which determine how many clusters a search probes.
    """
    indexed_count = index.ntotal
    if row_count > MAX_EXACT_ROWS and isinstance(index, faiss.IndexFlat):
        index, get_vectors = _train_clustered_index(index, row_count, get_vectors)
        indexed_count = 0
    for start in track_progress(range(indexed_count, row_count, _BATCH_SIZE), "Indexing"):
        index.add(get_vectors(np.arange(start, min(start + _BATCH_SIZE, row_count))))
    if isinstance(index, faiss.IndexIVF):
        _tune_probe_count(index, queries)
    return index


def _train_clustered_index(
    exact_index: faiss.Index, row_count: int, get_new_vectors: VectorProvider
) -> tuple[faiss.Index, VectorProvider]:
    """Return a trained, empty IVF index and a provider that computes no vector twice."""
    cluster_count = int(2 * math.sqrt(row_count))
    sample_size = min(row_count, cluster_count * _TRAINING_ROWS_PER_CLUSTER)
    sample_rows = np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))
    sample = np.empty((0, exact_index.d), np.float32)

    def get_vectors(rows: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(rows), exact_index.d), np.float32)
        is_stored, is_sampled = rows < exact_index.ntotal, np.isin(rows, sample_rows[: len(sample)])
        vectors[is_stored] = exact_index.reconstruct_batch(rows[is_stored])
        vectors[is_sampled] = sample[np.searchsorted(sample_rows, rows[is_sampled])]
        vectors[~is_stored & ~is_sampled] = get_new_vectors(rows[~is_stored & ~is_sampled])
        return vectors

    sample = get_vectors(sample_rows)
    index = faiss.index_factory(
        exact_index.d, f"IVF{cluster_count},SQ8", faiss.METRIC_INNER_PRODUCT
    )
    index.train(sample)
    faiss.extract_index_ivf(index).make_direct_map()  # the ranker reads vectors back by row
    return index, get_vectors


def _tune_probe_count(index: faiss.IndexIVF, queries: np.ndarray) -> None:
    """Increase `index.nprobe` from a minimum until `queries` reach the target recall."""
    index.nprobe = index.nlist
    expected_min_scores = index.search(queries, NEIGHBOUR_COUNT)[0][:, -1:]
    # Stored messages lie near cluster centroids, so they need fewer probes than new queries.
    index.nprobe = math.ceil(_MIN_PROBE_FRACTION * index.nlist)
    # Compare scores rather than rows, since a bank may contain duplicate messages.
    while (
        np.mean(index.search(queries, NEIGHBOUR_COUNT)[0] >= expected_min_scores - 1e-6)
        < _TARGET_RECALL
    ):
        index.nprobe = min(math.ceil(1.3 * index.nprobe), index.nlist)


def find_nearest_rows(index: faiss.Index, vector: np.ndarray, count: int) -> list[int]:
    """Return up to `count` rows of `index`, in descending order of similarity to `vector`."""
    # FAISS pads with -1 when it has too few.
    return [row for row in index.search(vector[None], count)[1][0].tolist() if row >= 0]
