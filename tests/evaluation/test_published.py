import numpy as np

from incharacter.evaluation.published import METRICS, build_published_table


def test_published_figures_stand_only_beside_a_whole_set():
    sources = ["consistency:attributes"] * 88 + ["consistency:havenot"] * 10
    values = {"ours": dict.fromkeys(METRICS, np.arange(98) < 22)}
    rows = build_published_table(sources, values).rows
    assert [(row["set"], row["system"], row["contradict@1"]) for row in rows] == [
        ("attributes", "published", 0.08),
        ("attributes", "published, re-ranked", 0.057),
        ("attributes", "ours", 0.25),
    ]
