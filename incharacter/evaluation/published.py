"""The re-ranking figures that Welleck et al. (2019) published, beside a run on the same sets."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from incharacter.reporting.report import Cell, Table

METRICS = ("hits@1", "contradict@1", "entail@1")
_PUBLISHED = {
    # Each set's size, then Table 4's metrics without and with re-ranking.
    "havenot": (268, (0.302, 0.325, 0.552), (0.373, 0.0896, 0.746)),
    "likedislike": (186, (0.169, 0.176, 0.779), (0.187, 0.041, 0.906)),
    "attributes": (88, (0.352, 0.08, 0.875), (0.364, 0.057, 0.886)),
}

type MetricValues = Mapping[str, Mapping[str, np.ndarray]]
"""For each system's name, each metric's value for each example."""


def build_published_table(sources: Sequence[str], values: MetricValues) -> Table:
    """Return the published figures and ours, for each set that has the paper's size.

    `sources` names each example's split. A sample or a rebuilt set gets no rows.
    """
    return Table(
        "published",
        "Beside Welleck et al. (2019)",
        list(_iter_rows(np.array(sources), values)),
        "The paper's ranker is another key-value memory network, trained on all of PersonaChat.",
    )


def _iter_rows(sources: np.ndarray, values: MetricValues) -> Iterator[Mapping[str, Cell]]:
    for name, (size, *figures) in _PUBLISHED.items():
        if (is_member := sources == f"consistency:{name}").sum() != size:
            continue
        for system, metrics in zip(("published", "published, re-ranked"), figures, strict=True):
            yield {"set": name, "system": system, **dict(zip(METRICS, metrics, strict=True))}
        for system, columns in values.items():
            means = {metric: float(columns[metric][is_member].mean()) for metric in METRICS}
            yield {"set": name, "system": system, **means}
