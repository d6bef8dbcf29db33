"""Every Python name that the README and docs/ show still imports and works."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from incharacter import (
    Agent,
    AgentConfig,
    Candidate,
    Case,
    Checker,
    InCharacterError,
    InputError,
    ModelError,
    Reply,
    Reranking,
)

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
EXAMPLES = [
    pytest.param(code, id=f"{name}-{index}")
    for name, text in PAGES.items()
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S))
    if "incharacter import" in code or "from incharacter." in code
]
DOGS = "I have two dogs."


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_example_runs(code, tiny_data, monkeypatch, capsys):
    monkeypatch.chdir(tiny_data)
    monkeypatch.setenv("INCHARACTER_DATA", str(tiny_data))
    Path("mira.txt").write_text("Mira is a nurse.")
    exec(code, {})
    assert bool(capsys.readouterr().out) == ("print(" in code)


def test_each_dotted_parlai_path_resolves_to_a_class():
    paths = re.findall(r"(incharacter(?:\.\w+)+):(\w+)", PAGES["parlai.md"])
    paths += [
        ("incharacter.agents.parlai_classifiers", "CheckerAgent"),
        ("incharacter.tasks.parlai", "MutualPlusTeacher"),
        ("incharacter.tasks.parlai", "Convai2BothRevisedTeacher"),
    ]
    assert len(paths) == 6
    assert all(inspect.isclass(getattr(import_module(module), name)) for module, name in paths)


def test_the_agent_takes_its_documented_options_and_sources():
    from incharacter.retrieval.source import Proposal

    class FixedSource:
        def propose(self, persona, history):
            return [Proposal("Arr, two parrots!", "Two parrots!", "bank", 100.0)]

    agent = Agent.load(
        [DOGS],
        nli=None,
        ranker="ranker",
        bank=None,
        reranking=Reranking(weight=2.0, k=5),
        threshold=None,
        judge=None,
        generator=None,
        generator_model=None,
    )
    assert (agent.checker, agent.reranking) == (None, Reranking(2.0, 5))
    agent.sources.append(FixedSource())
    reply = agent.reply("Any pets?")
    assert isinstance(reply, Reply)
    assert (reply.text, reply.source, reply.fallback) == ("Arr, two parrots!", "bank", False)
    assert (reply.chosen, reply.blocked) == (reply.candidates[0], ())
    assert agent.respond([DOGS], ["Any pets?"]).text == reply.text
    assert [turn.speaker for turn in agent.history] == ["partner", "bot"]
    agent.reset(persona=None)
    assert agent.history == []


def test_ranked_candidates_and_verdicts_have_their_documented_fields(agent):
    best, worst = agent.rank(["I have no pets.", "Two dogs!"], [DOGS], ["Any pets?"])
    assert isinstance(best, Candidate)
    assert (best.text, best.index, best.penalty) == ("Two dogs!", 1, 0)
    assert worst.final_score == worst.score - worst.penalty
    (verdict,) = Checker.load("checker", 0.5).check_many([Case.of(worst.text, [DOGS])])
    assert (verdict.flagged, verdict.evidence, verdict.sentence) == (True, DOGS, worst.text)
    assert worst.verdict.contradiction > 0.5


def test_invalid_options_raise_the_documented_errors_and_name_the_parameter():
    with pytest.raises(InputError, match="`threshold` is 2"):
        Agent.load(threshold=2)
    with pytest.raises(InputError, match="`generator_model` requires `generator`"):
        Agent.from_config(AgentConfig(generator_model="small"))
    with pytest.raises(ModelError, match="no model") as raised:
        Checker.load("./missing/directory")
    assert isinstance(raised.value, InCharacterError)


@pytest.mark.parametrize(
    ("loader", "arguments"),
    [
        ("load_convai2", ()),
        ("load_consistency", ("havenot",)),
        ("load_dnli", ("dev",)),
        ("load_mutual", ()),
        ("load_decode", ()),
    ],
)
def test_each_loader_returns_a_split(tiny_data, loader, arguments):
    from incharacter.tasks import datasets

    split = getattr(datasets, loader)(datasets.data_folder(tiny_data), *arguments)
    assert split.examples and len(split.checksum) == 64
    assert split.partial == (split.official_count is not None)


def test_a_benchmark_is_built_from_the_documented_parts(tiny_data, capsys):
    from incharacter.cli import reporting
    from incharacter.evaluation.report import Chart, Matrix, Report, Table
    from incharacter.evaluation.sample import Sample
    from incharacter.reporting import uncertainty
    from incharacter.tasks.datasets import load_dnli

    sample = Sample.from_splits([load_dnli(tiny_data, "dev")])
    row = {"mean": uncertainty.estimate([0, 1, 1, 1])} | uncertainty.compare([1, 1], [0, 1])
    plots = [Chart("c", "Chart", ["a"], {"s": [1.0]}), Matrix("m", "Matrix", ["a"], [[1]])]
    report = Report("Mine", {"count": len(sample.examples)}, [Table("t", "Means", [row])], plots)
    reporting.publish(report)
    assert re.search(r"Means.*0\.750.*0\.500", capsys.readouterr().out, re.S)
