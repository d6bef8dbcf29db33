"""The ranking and consistency benchmarks: the systems to run, and their report."""

import heapq
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from incharacter.agents.ranker import Ranker
from incharacter.agents.rerank import Reranking
from incharacter.core.dialogue import get_last_message
from incharacter.evaluation.published import METRICS, build_published_table
from incharacter.evaluation.ranking import RankingSystem, SystemResults, run_systems
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.nli.checker import Checker
from incharacter.reporting.provenance import describe_checker, describe_component
from incharacter.reporting.report import Cell, Chart, Estimate, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, PAIRED_TEST_NOTE, compare, estimate
from incharacter.tasks.examples import RankingExample
from incharacter.tasks.scoring import is_labelled

SWEPT_WEIGHTS, SWEPT_KS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0), (2, 5, 10, 20)
_POOLED = "all"


@dataclass(frozen=True)
class RankingPlan:
    """Every ranker runs alone and with every checker. The first of each is the headline system."""

    rankers: Mapping[str, Ranker]
    checkers: Mapping[str, Checker]
    reranking: Reranking = field(default_factory=Reranking)
    ks: tuple[int, ...] = (1, 5)
    sweep: bool = False
    judge: Ranker | None = None

    @property
    def systems(self) -> list[RankingSystem]:
        """Every ranker, alone and with each checker."""
        pairs = product(self.rankers, [None, *self.checkers])
        return [RankingSystem(ranker, nli, self.reranking, self.ks) for ranker, nli in pairs]

    @property
    def headline(self) -> RankingSystem:
        """The first ranker, with the first checker if there is one."""
        return self.systems[1 if self.checkers else 0]

    @property
    def sweep_systems(self) -> list[RankingSystem]:
        """The re-ranked systems at each lambda and k of the grid, if `sweep` is set."""
        return [
            replace(system, reranking=Reranking(weight, k), ks=(1,))
            for system, k, weight in product(self.systems, SWEPT_KS, SWEPT_WEIGHTS)
            if self.sweep and system.nli
        ]


def build_ranking_report(
    title: str, sample: Sample[RankingExample], plan: RankingPlan, error_count: int = 5
) -> Report:
    """Run `plan` on `sample`, and return the report `title` with `error_count` errors listed.

    Examples with labelled candidates also get Contradict@k and Entail@k.
    """
    systems = [*plan.systems, *plan.sweep_systems]
    results = run_systems(systems, sample.examples, plan.rankers, plan.checkers, plan.judge)
    builder = _ReportBuilder(sample, plan, results)
    models = {name: describe_component(ranker) for name, ranker in plan.rankers.items()}
    models |= {"judge": describe_component(plan.judge)} if plan.judge else {}
    for checker in plan.checkers.values():
        models |= describe_checker(checker)
    values = {
        system.name: {metric: results[system].get_metric_values(metric) for metric in METRICS}
        for system in plan.systems
    }
    published = build_published_table(sample.sources, values)
    return build_benchmark_report(
        title,
        builder.compute_figures() | sample.get_counts(),
        [
            *builder.build_metric_tables(),
            *([published] if published.rows else []),
            builder.build_comparison_table(),
            *([builder.build_sweep_table()] if plan.sweep_systems else []),
        ],
        [*builder.build_charts(), *builder.build_sweep_charts()],
        [builder.build_error_table(error_count)],
        samples=[sample],
        models=models,
        reranking=plan.reranking,
        notes=[f"{INTERVAL_NOTE}, over {len(set(builder.dialogues)):,} dialogues."],
    )


def _get_dialogue_key(example: RankingExample) -> Hashable:
    """Return the persona and opening turn of `example`, which identify its dialogue."""
    return example.persona, example.history[0].text if example.history else example.gold


class _ReportBuilder:
    def __init__(
        self,
        sample: Sample[RankingExample],
        plan: RankingPlan,
        results: Mapping[RankingSystem, SystemResults],
    ) -> None:
        self.sample, self.plan, self.results = sample, plan, results
        self.dialogues = [_get_dialogue_key(example) for example in sample.examples]
        self.labelled = any(map(is_labelled, sample.examples))
        self.metric_names = ["hits", *(["contradict", "entail", "entail_no_gold"] * self.labelled)]
        self.main_metrics = [f"{metric_name}@1" for metric_name in self.metric_names[:2]]
        names = list(dict.fromkeys(sample.sources))
        self.sets = {_POOLED: np.arange(len(sample.examples))}
        if len(names) > 1:
            sources = np.array(sample.sources)
            self.sets |= {n.rpartition(":")[2]: np.flatnonzero(sources == n) for n in names}
        self._estimates: dict[tuple[RankingSystem, str, str], Estimate] = {}

    def _estimate_metric(
        self, system: RankingSystem, metric: str, set_name: str = _POOLED
    ) -> Estimate:
        if (key := (system, metric, set_name)) not in self._estimates:
            rows = self.sets[set_name]
            values, groups = self.results[system].get_metric_values(metric), self.dialogues
            self._estimates[key] = estimate(
                values[rows], [groups[row] for row in rows], self.sample.seed
            )
        return self._estimates[key]

    def _compute_means(self, system: RankingSystem, metrics: Sequence[str]) -> dict[str, float]:
        return {
            metric: float(self.results[system].get_metric_values(metric).mean())
            for metric in metrics
        }

    def compute_figures(self) -> dict[str, Any]:
        metrics = [f"{metric_name}@{k}" for metric_name in self.metric_names for k in self.plan.ks]
        return {
            "system": self.plan.headline.name,
            **self._compute_means(self.plan.headline, metrics),
            "without_reranking": self._compute_means(
                replace(self.plan.headline, nli=None), metrics
            ),
        }

    def build_metric_tables(self) -> list[Table]:
        tables: list[Table] = []
        note = "entail counts the gold reply as entailed, and entail_no_gold does not."
        for (set_name, indices), k in product(self.sets.items(), self.plan.ks):
            metrics = [f"{metric_name}@{k}" for metric_name in self.metric_names]
            rows: list[Mapping[str, Cell]] = [
                {
                    "system": system.name,
                    **{m: self._estimate_metric(system, m, set_name) for m in metrics},
                }
                for system in self.plan.systems
            ]
            key = f"top_{k}" if set_name == _POOLED else f"top_{k}_{set_name}"
            title = f"Top {k}: {set_name} (n = {len(indices):,})"
            tables.append(Table(key, title, rows, note if self.labelled and not tables else ""))
        return tables

    def build_comparison_table(self) -> Table:
        """Compare each re-ranked system with its ranker, and the headline with all others."""
        systems, headline = self.plan.systems, self.plan.headline
        pairs = [(system, replace(system, nli=None)) for system in systems if system.nli]
        pairs += [(headline, system) for system in systems if system != headline]
        rows = [
            {"system": system.name, "against": baseline.name, "metric": metric}
            | compare(
                self.results[system].get_metric_values(metric),
                self.results[baseline].get_metric_values(metric),
                self.dialogues,
                self.sample.seed,
            )
            for system, baseline in dict.fromkeys(pairs)
            for metric in self.main_metrics
        ]
        return Table("comparisons", "Paired comparisons", rows, PAIRED_TEST_NOTE)

    def build_charts(self) -> list[Chart]:
        systems = self.plan.systems
        if not self.labelled:
            metrics = [f"hits@{k}" for k in self.plan.ks]
            series = {
                s.name: [self._estimate_metric(s, metric) for metric in metrics] for s in systems
            }
            groups = [metric.capitalize() for metric in metrics]
            return [Chart("hits", "Gold reply in the top k", groups, series, "", "share of turns")]
        return [
            Chart(
                f"{metric_name}-at-1",
                f"{metric_name.capitalize()}@1",
                list(self.sets),
                {
                    s.name: [self._estimate_metric(s, f"{metric_name}@1", p) for p in self.sets]
                    for s in systems
                },
                y_label="share of examples",
            )
            for metric_name in ("contradict", "hits", "entail")
        ]

    def build_sweep_table(self) -> Table:
        rows: list[Mapping[str, Cell]] = [
            {
                "system": system.name,
                "k": system.reranking.k,
                "lambda": system.reranking.weight,
                **self._compute_means(system, self.main_metrics),
            }
            for system in self.plan.sweep_systems
        ]
        note = "A setting picked from this table is tuned on these examples: report it on others."
        return Table("sweep", "Sweep of λ and k", rows, note)

    def build_sweep_charts(self) -> list[Chart]:
        charts = []
        names = dict.fromkeys(system.name for system in self.plan.sweep_systems)
        for (number, name), metric in product(enumerate(names, 1), self.main_metrics):
            series: dict[str, list[float]] = {}
            for system in (s for s in self.plan.sweep_systems if s.name == name):
                mean = self._compute_means(system, [metric])[metric]
                series.setdefault(f"k = {system.reranking.k}", []).append(mean)
            key, label = f"sweep-{number}-{metric.replace('@', '-at-')}", metric.capitalize()
            charts.append(Chart(key, f"Sweep: {name}", SWEPT_WEIGHTS, series, "λ", label))
        return charts

    def build_error_table(self, count: int) -> Table:
        """Return the headline system's `count` highest-scoring errors."""
        top_candidates = self.results[self.plan.headline].top_candidates
        errors = [
            (example, candidate)
            for example, candidate in zip(self.sample.examples, top_candidates, strict=True)
            if (
                candidate.text in example.contradicting
                if self.labelled
                else candidate.text != example.gold
            )
        ]
        rows: list[Mapping[str, Cell]] = [
            {
                "persona": " | ".join(example.persona.facts),
                "message": get_last_message(example.history),
                "gold": example.gold,
                "chosen": candidate.text,
                "score": candidate.final_score,
                "contradiction": candidate.verdict.contradiction if candidate.verdict else None,
            }
            for example, candidate in heapq.nlargest(count, errors, lambda m: m[1].final_score)
        ]
        failure = "contradicts the persona" if self.labelled else "is not the gold reply"
        note = f"The first choice {failure} in {len(errors):,} examples. These scored highest."
        return Table("worst", f"Worst examples for {self.plan.headline.name}", rows, note)
