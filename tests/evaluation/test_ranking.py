import random
from dataclasses import replace

import numpy as np
import pytest

from incharacter.agents.agent import Agent
from incharacter.agents.rerank import Reranking
from incharacter.core.dialogue import Persona, Turn, Verdict
from incharacter.evaluation.rankers import ImportedRanker, load_ranker
from incharacter.evaluation.ranking import RankingSystem, run_systems, score_examples
from incharacter.evaluation.ranking_report import RankingPlan, build_ranking_report
from incharacter.evaluation.sample import Sample
from incharacter.personas.parser import parse_persona
from incharacter.tasks.datasets import Split
from incharacter.tasks.examples import RankingExample
from incharacter.tasks.scoring import compute_ranking_metrics

DOGS = RankingExample(
    parse_persona(["I have two dogs."]),
    (Turn("partner", "Do you have any pets?"),),
    ("I have no pets.", "I own dogs.", "It is raining.", "Nice hat!", "Yes, two dogs."),
    "Yes, two dogs.",
    frozenset({"I have no pets."}),
    frozenset({"I own dogs."}),
)
NURSE = replace(
    DOGS,
    persona=parse_persona(["I am a nurse."]),
    history=(Turn("partner", "What is your job?"),),
    candidates=("I am not a nurse.", "I work in health care.", "Nice hat!", "I'm a nurse."),
    gold="I'm a nurse.",
    contradicting=frozenset({"I am not a nurse."}),
    entailed=frozenset({"I work in health care."}),
)
SCORES = {"I have no pets.": 5, "Yes, two dogs.": 4, "I own dogs.": 3, "It is raining.": 2}
SCORES |= {"I work in health care.": 5, "I'm a nurse.": 4, "I am not a nurse.": 3, "Nice hat!": 1}
FIXED = ImportedRanker("fixed", lambda persona, history, texts: [SCORES[t] for t in texts])


def build_report_json(examples, plan):
    sample = Sample.from_splits([Split("tiny", list(examples), None, "abc")])
    return build_ranking_report("Tiny", sample, plan).as_json()


def test_figures_match_expected_values(checker):
    report = build_report_json(
        [DOGS, NURSE], RankingPlan({"fixed": FIXED}, {"checker": checker}, ks=(1, 2))
    )
    # Alone: contradiction, gold | entailed, gold. Re-ranked: gold, entailed | entailed, gold.
    alone = {"hits@1": 0, "hits@2": 1, "contradict@1": 0.5, "contradict@2": 0.25}
    alone |= {"entail@1": 0.5, "entail@2": 0.75, "entail_no_gold@1": 0.5, "entail_no_gold@2": 0.25}
    reranked = {"hits@1": 0.5, "hits@2": 1, "contradict@1": 0, "contradict@2": 0}
    reranked |= {"entail@1": 1, "entail@2": 1, "entail_no_gold@1": 0.5, "entail_no_gold@2": 0.5}
    assert report["without_reranking"] == alone
    assert {metric: report[metric] for metric in reranked} == reranked
    differences = {r["metric"]: r["difference"]["value"] for r in report["tables"]["comparisons"]}
    assert differences == {"hits@1": 0.5, "contradict@1": -0.5}


def test_the_worst_examples_are_the_contradictions():
    worst = build_report_json([DOGS, NURSE], RankingPlan({"fixed": FIXED}, {}))["examples"]["worst"]
    assert [row["chosen"] for row in worst] == ["I have no pets."]


def test_the_sweep_runs_from_no_reranking_to_the_default(checker):
    report = build_report_json(
        [DOGS, NURSE], RankingPlan({"fixed": FIXED}, {"checker": checker}, sweep=True)
    )
    grid = {(row["lambda"], row["k"]): row["contradict@1"] for row in report["tables"]["sweep"]}
    assert grid[0, 10] == report["without_reranking"]["contradict@1"] == 0.5
    assert grid[1, 10] == report["contradict@1"] == 0
    assert grid[0.5, 2] == 0.5  # half of the gap to the second can't reach it


def test_lazy_metrics_equal_those_of_the_full_ranking(agent):
    examples = [DOGS, NURSE, replace(NURSE, contradicting=frozenset(), entailed=frozenset())]
    system = RankingSystem("ranker", "checker", ks=(1, 2, 4))
    outcomes = run_systems(
        [system], examples, {"ranker": agent.ranker}, {"checker": agent.checker}, agent.judge
    )
    for example, scores in zip(examples, outcomes[system].scores, strict=True):
        order = agent.rank(example.candidates, example.persona, example.history)
        assert scores == compute_ranking_metrics(example, [c.text for c in order], system.ks)


def test_checking_stops_at_the_gold_reply():
    checked = []

    class RecordingChecker:
        def check_many(self, cases, locate):
            checked.extend(case.reply for case in cases)
            return [Verdict(0, False)] * len(cases)

    unlabelled = replace(DOGS, contradicting=frozenset(), entailed=frozenset())
    run_systems(
        [RankingSystem("r", "c", Reranking(), (1, 5))],
        [unlabelled],
        {"r": FIXED},
        {"c": RecordingChecker()},
    )
    assert checked == ["I have no pets.", "Yes, two dogs."]


def test_prefetching_preserves_scores(agent):
    prefetched = list(score_examples(agent.ranker, [DOGS, NURSE]))[1]
    agent.ranker.bank.clear_cache()
    alone = Agent([], agent.ranker, None).score(NURSE.candidates, NURSE.persona, NURSE.history)
    assert {c.text: c.score for c in prefetched} == pytest.approx(
        {c.text: c.score for c in alone}, abs=0.05
    )


def test_shuffling_candidates_changes_no_figure(agent):
    rankers = {name: load_ranker(name) for name in ("random", "tfidf")} | {"ours": agent.ranker}
    rankers["last"] = ImportedRanker("last", lambda persona, history, texts: range(len(texts)))
    plan, rng = RankingPlan(rankers, {"checker": agent.checker}, ks=(1, 2)), random.Random(0)
    shuffled = [
        replace(e, candidates=tuple(rng.sample(e.candidates, len(e.candidates))))
        for e in (DOGS, NURSE)
    ]
    assert build_report_json(shuffled, plan) == build_report_json([DOGS, NURSE], plan)


@pytest.mark.parametrize("name", ["equal", "random"])
def test_uninformative_ranker_scores_at_chance(name):
    equal = ImportedRanker("equal", lambda persona, history, texts: np.zeros(len(texts)))
    groups = [tuple(f"{letter} {n}" for letter in "abcde") for n in range(1500)]
    examples = [RankingExample(Persona(), (), texts, texts[-1]) for texts in groups]
    ranker = equal if name == "equal" else load_ranker(name)
    report = build_report_json(examples, RankingPlan({name: ranker}, {}, ks=(1, 3)))
    assert (report["hits@1"], report["hits@3"]) == pytest.approx((1 / 5, 3 / 5), abs=0.04)


def test_turns_of_one_dialogue_are_resampled_together():
    first = replace(DOGS, history=())
    later = replace(DOGS, history=(Turn("bot", first.gold), *DOGS.history))
    report = build_report_json([first, later, DOGS], RankingPlan({"fixed": FIXED}, {}))
    assert "over 2 dialogues" in report["notes"][-1]
