import faiss
import numpy as np
import pytest

from incharacter.retrieval import vectors
from incharacter.retrieval.vectors import extend_index, find_nearest_rows


@pytest.fixture
def points(monkeypatch):
    monkeypatch.setattr(vectors, "MAX_EXACT_ROWS", 2_000)
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(8_000, 6)) @ rng.normal(size=(6, 32))
    return (samples / np.linalg.norm(samples, axis=1, keepdims=True)).astype(np.float32)


def test_an_index_changes_kind_as_it_grows_and_no_row_is_encoded_twice(points):
    requested_rows, index, is_clustered = [], faiss.IndexFlatIP(32), []
    for count in (1_500, 5_000, 7_900):
        index = extend_index(
            index, count, lambda rows: requested_rows.extend(rows) or points[rows], points[:100]
        )
        index = faiss.deserialize_index(faiss.serialize_index(index))
        is_clustered.append(isinstance(index, faiss.IndexIVF))
    assert (is_clustered, sorted(requested_rows)) == ([False, True, True], list(range(7_900)))
    assert index.nprobe < index.nlist / 2
    assert index.reconstruct_batch(np.arange(7_900)) == pytest.approx(points[:7_900], abs=0.1)
    expected = np.argsort(-points[7_900:] @ points[:7_900].T)[:, :100]
    actual = [find_nearest_rows(index, query, 100) for query in points[7_900:]]
    assert np.mean([np.isin(*rows).mean() for rows in zip(expected, actual, strict=True)]) >= 0.95


def test_a_bank_of_one_repeated_message_can_be_searched(points):
    index = extend_index(faiss.IndexFlatIP(32), 3_000, lambda rows: points[0 * rows], points[:5])
    assert len(find_nearest_rows(index, points[1], 40)) == 40
