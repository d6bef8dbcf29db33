"""Run the core speed measurements and build their report."""

from collections.abc import Mapping

import numpy as np

from incharacter.agents.agent import Agent
from incharacter.agents.ranker import MemoryRanker
from incharacter.core.errors import InputError
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.speed.baselines import (
    CrossEncoderBaseline,
    SentenceTransformerLoop,
    predict_fp32_labels,
)
from incharacter.evaluation.speed.comparisons import (
    TimingComparison,
    compare_pair_times,
    compare_ranking_times,
    compare_turn_times,
)
from incharacter.evaluation.speed.memory import measure_chat_peak_bytes
from incharacter.evaluation.speed.workload import Workload
from incharacter.nli.model import load_nli
from incharacter.reporting.provenance import describe_checker, describe_model
from incharacter.reporting.report import Cell, Chart, Report, Table
from incharacter.zoo.registry import resolve_model


def build_speed_report(workload: Workload, baseline_name: str) -> Report:
    """Time the retrieval agent on `workload` against the fp32 checkpoint `baseline_name`."""
    spec = resolve_model(baseline_name, "nli")
    if spec.directory is not None:
        raise InputError(
            f"CrossEncoder can't load {baseline_name}. "
            "`baseline_name` must be a Hugging Face checkpoint."
        )
    optimized_model = load_nli(baseline_name)
    agent = Agent.load(generator=None)
    ranker, checker = agent.ranker, agent.checker
    assert isinstance(ranker, MemoryRanker) and checker
    peak_bytes = measure_chat_peak_bytes(
        [(s.persona.facts, s.messages) for s in workload.scripts], "none"
    )
    baseline = CrossEncoderBaseline(spec)
    turns = compare_turn_times(agent, baseline, workload.scripts)
    pairs, agreement = compare_pair_times(optimized_model, baseline, workload.pairs)
    del optimized_model, baseline  # before a third large model is loaded
    ranking = compare_ranking_times(
        ranker, agent.judge, SentenceTransformerLoop(ranker.spec), workload.examples
    )
    labels = checker.nli.predict(workload.pairs).argmax(1)
    checker_agreement = float(
        np.mean(labels == predict_fp32_labels(checker.nli.spec, workload.pairs))
    )

    median, p95 = (1000 * float(t) for t in np.quantile(turns.optimized.durations, [0.5, 0.95]))
    peak_mb = None if peak_bytes is None else peak_bytes / 1e6
    comparisons = {"chat turn": turns, "NLI pair": pairs, "ranked turn": ranking}
    speedups = {"": [comparison.speedup for comparison in comparisons.values()]}
    other_figures: dict[str, Cell] = {
        f"labels that match fp32, {spec.name}": agreement,
        f"labels that match fp32, {checker.nli.spec.name}": checker_agreement,
        "median turn, ms": median,
        "95th percentile turn, ms": p95,
        "peak memory while chatting, MB": peak_mb,
    }
    models = {ranker.spec.name: describe_model(ranker.spec), spec.name: describe_model(spec)}
    return build_benchmark_report(
        "Speed",
        {
            "turn_speedup": turns.speedup,
            "pairs_speedup": pairs.speedup,
            "ranking_speedup": ranking.speedup,
            "label_agreement": agreement,
            "checker_label_agreement": checker_agreement,
            "turn_median_ms": median,
            "turn_p95_ms": p95,
            "peak_memory_mb": peak_mb,
        },
        [
            Table(
                "timings",
                "Mean time",
                [_format_timing_row(name, comparison) for name, comparison in comparisons.items()],
            ),
            Table(
                "others",
                "Other figures",
                [{"figure": k, "value": v} for k, v in other_figures.items()],
            ),
        ],
        [
            Chart(
                "speedups",
                "Speed-up",
                list(comparisons),
                speedups,
                y_label="times the baseline's speed",
            )
        ],
        data_provenance=workload.provenance,
        models=models | describe_checker(checker),
        notes=[
            workload.note,
            f"The baseline is fp32 sentence-transformers: CrossEncoder({spec.name}) for turns and "
            "pairs, and a SentenceTransformer loop with our encoder for ranking.",
        ],
    )


def _format_timing_row(name: str, comparison: TimingComparison) -> Mapping[str, Cell]:
    return {
        "work": name,
        "count": comparison.count,
        "ours_ms": 1000 * sum(comparison.optimized.durations) / comparison.count,
        "baseline_ms": 1000 * sum(comparison.baseline.durations) / comparison.count,
        "speedup": comparison.speedup,
    }
