from incharacter.core.dialogue import Candidate, Reply, Turn
from incharacter.evaluation.speed.comparisons import (
    Stopwatch,
    TimingComparison,
    build_baseline_pairs,
)
from incharacter.evaluation.speed.workload import Workload, WorkloadSizes
from incharacter.personas.parser import parse_persona


def test_a_speedup_is_a_ratio_of_total_times():
    assert TimingComparison(2, Stopwatch([1, 3]), Stopwatch([10, 2])).speedup == 3


def test_baseline_pairs_ten_candidates_with_persona_and_bot_turns():
    reply = Reply("0", "bank", tuple(Candidate(str(n), -n, n) for n in range(12)))
    history = [Turn("partner", "I ski."), Turn("bot", "I swim."), Turn("partner", "Oh?")]
    pairs = build_baseline_pairs(reply, parse_persona(["I row."]), history)
    assert sorted(pairs) == [(fact, str(n)) for fact in ("I row.", "I swim.") for n in range(10)]


def test_workload_uses_convai2_when_available(tmp_path):
    (tmp_path / "valid_self_original.txt").write_text(
        "1 your persona: i row .\n2 __SILENCE__\thello\t\tno|hello\n3 hi\ti swim .\t\tno|i swim .\n"
    )
    workload = Workload.load(tmp_path, WorkloadSizes(5, 5, 1))
    assert [script.messages for script in workload.scripts] == [["hi"]]
    assert workload.pairs == [("I row.", "Hello."), ("I row.", "I swim.")]
    assert [example.gold for example in workload.examples] == ["hello"]
    assert "convai2" in workload.note


def test_the_packaged_workload_fills_the_default_sizes(tmp_path):
    workload = Workload.load(tmp_path, WorkloadSizes(3, 1000, 200))
    assert (len(workload.scripts), len(workload.pairs), len(workload.examples)) == (3, 1000, 200)
    assert "ConvAI2 is not in the data directory" in workload.note
