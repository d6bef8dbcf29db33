import json
import os
import sys
from pathlib import Path
from statistics import mean

import pytest
from parlai.core.agents import Agent as ParlaiAgent
from parlai.core.loader import register_agent
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname

from incharacter import Agent
from incharacter.nli.labels import LABELS
from incharacter.nli.model import load_nli
from incharacter.tasks import datasets
from incharacter.tasks.parlai import KS, TEACHERS
from incharacter.tasks.scoring import compute_ranking_metrics


@register_agent("alphabetical")
class AlphabeticalAgent(ParlaiAgent):
    def act(self):
        ranked = sorted(self.observation["label_candidates"])
        return {"text": ranked[0], "text_candidates": ranked}


@pytest.fixture(autouse=True)
def temporary_directories(monkeypatch, tmp_path, tiny_data):
    monkeypatch.setenv("INCHARACTER_DATA", str(tiny_data))
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "parlai"))


@pytest.fixture
def cached_agent(monkeypatch, agent):
    monkeypatch.setattr(Agent, "from_config", lambda *_, **__: agent)


@pytest.fixture
def evaluate(cli):
    def run_evaluation(task, model, *extra_arguments):
        result = cli(
            "parlai", "eval_model", "-t", task, "-m", model, "-rf", "report.json", *extra_arguments
        )
        assert result.code == 0, result.err
        return json.loads(Path("report.json").read_text())["report"]

    return run_evaluation


def create_teacher(name, *extra_arguments):
    flags = ["-t", f"incharacter.tasks.parlai:{name}", "-dt", "valid", *extra_arguments]
    return create_task_agent_from_taskname(ParlaiParser().parse_args(flags))[0]


@pytest.mark.parametrize("task", [teacher.task for teacher in TEACHERS])
def test_every_task_is_displayed_and_scored(cli, evaluate, task):
    output = cli("parlai", "display_data", "-t", task, "-dt", "valid")
    assert output.code == 0, output.err
    assert f"NEW EPISODE: {task} " in output.out
    assert evaluate(task, "repeat_label")["accuracy"] == 1


def test_ranking_agent_metrics_match_expected_values(evaluate):
    # i have no pets | i never had a dog | it may snow | my dogs love walks | the bus | yes (gold)
    report = evaluate("consistency:havenot", "alphabetical")
    names = ("hits@5", "hits@10", "contradict@1", "contradict@5", "entail@1", "entail@5")
    assert [report[name] for name in names] == pytest.approx([0, 1, 1, 0.4, 0, 0.2])


def test_mutual_is_scored_by_rank_and_hidden_answers_never(evaluate):
    report = evaluate("mutual:plus", "alphabetical")  # the right option sorts last
    assert [report[name] for name in ("r@1", "r@2", "mrr")] == [0, 0, 0.25]
    assert not {"accuracy", "r@1", "mrr"} & evaluate("mutual", "alphabetical", "-dt", "test").keys()


@pytest.mark.parametrize(
    ("task", "batch"), [("convai2", 1), ("convai2:both", 3), ("consistency", 2)]
)
def test_agent_metrics_match_native_evaluation(
    evaluate, cached_agent, agent, tiny_data, task, batch
):
    splits = [datasets.load_consistency(tiny_data, name) for name in datasets.CONSISTENCY_SETS]
    splits = splits if task == "consistency" else [datasets.load_convai2(tiny_data)]
    native = [
        compute_ranking_metrics(
            e, [c.text for c in agent.rank(e.candidates, e.persona, e.history)], KS
        )
        for split in splits
        for e in split.examples
    ]
    report = evaluate(task, "incharacter", "-bs", batch, "--candidate-seed", batch)
    assert report["exs"] == len(native)
    for name in native[0]:
        assert report[name] == pytest.approx(mean(scores[name] for scores in native))


def test_classifier_metrics_match_native_evaluation(evaluate, checker, tiny_data):
    pairs = datasets.load_dnli(tiny_data).examples
    predictions = load_nli().predict([(pair.premise, pair.hypothesis) for pair in pairs]).argmax(1)
    accuracy = mean(LABELS[i] == pair.label for i, pair in zip(predictions, pairs, strict=True))
    assert evaluate("dnli", "incharacter/nli", "-bs", 2)["accuracy"] == pytest.approx(accuracy)
    accuracy = mean(
        checker.check(example.reply, history=example.history).flagged == example.contradicts
        for example in datasets.load_decode(tiny_data).examples
    )
    assert evaluate("decode:human-bot", "incharacter/checker")["accuracy"] == pytest.approx(
        accuracy
    )


def test_candidate_seed_moves_the_gold_reply_to_every_index():
    def get_gold_index(seed):
        output = create_teacher("Convai2Teacher", "--candidate-seed", str(seed)).act()
        return output["label_candidates"].index(output["eval_labels"][0])

    indices = [get_gold_index(seed) for seed in range(12)]
    assert set(indices) == {0, 1, 2}
    assert indices == [get_gold_index(seed) for seed in range(12)]


def test_stock_parlai_finds_a_variant_by_dotted_path(tiny_data, monkeypatch):
    monkeypatch.delenv("INCHARACTER_DATA")
    lines = (
        create_teacher("Convai2BothRevisedTeacher", "--data", str(tiny_data))
        .act()["text"]
        .split("\n")
    )
    assert lines[1:] == [
        "your persona: i care for patients .",
        "partner's persona: i fly planes .",
        "any pets ?",
    ]


def test_interactive_defaults_to_our_agent(cli, cached_agent, agent):
    chat = cli("parlai", "interactive", stdin="your persona: I am a nurse.\\nWhat do you do?\n")
    assert chat.code == 0, chat.err
    assert agent.respond(["I am a nurse."], ["What do you do?"]).text in chat.out


@pytest.mark.parametrize("task", [(), ("-t", "convai2", "-dt", "valid")])
def test_self_chat_alternates_two_agents(cli, cached_agent, task):
    result = cli("parlai", "self_chat", "--selfchat-max-turns", 3, "--outfile", "talk", *task)
    assert result.code == 0, result.err
    turns = [t for pair in json.loads(Path("talk.jsonl").read_text())["dialog"][-2:] for t in pair]
    assert [turn["id"] for turn in turns] == ["InCharacter_1", "InCharacter_2"] * 2
    assert all(turn["text"] for turn in turns)


def test_parlai_trains_an_agent_of_its_own_on_our_tasks(cli):
    flags = (
        "-t convai2,dnli,mutual,mutual:plus,decode -et consistency -m memnn -mf model -bs 2 "
        "--embedding-size 8 --max-train-steps 4 --lr-scheduler none --candidates inline"
    )
    result = cli("parlai", "train_model", *flags.split())
    assert result.code == 0, result.err
    stats = json.loads(Path("model.trainstats").read_text())
    assert stats["train_steps"] == 4
    assert "contradict@1" in stats["final_valid_report"]


def test_parlai_datapath_defaults_to_the_user_data_directory(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("PARLAI_DATAPATH")
    monkeypatch.setattr("incharacter.cli.parlai.user_data_path", lambda name: tmp_path / name)
    cli("parlai", "display_data", "-t", "dnli")
    assert os.environ["PARLAI_DATAPATH"] == str(tmp_path / "incharacter" / "parlai")


def test_missing_parlai_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "parlai.core.script", None)
    result = cli("parlai", "interactive")
    assert result.code == 2
    assert "pip install --no-deps parlai==1.7.2" in result.err


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("display_data -t dnli --data nowhere", "incharacter data fetch dnli"),
        ("display_data -t mutal", "mutual:plus"),
        ("display_data -t mutual:minus", "mutual:plus"),
        ("display_data -t decode:human", "decode:human-bot"),
        ("eval_model -t dnli -m nobody", "incharacter/nli"),
        ("eval_model -t dnli", "-m incharacter"),
        ("interactive --rank-depth 0", "at least 1"),
    ],
)
def test_usage_errors_name_the_remedy(cli, arguments, remedy):
    result = cli("parlai", *arguments.split())
    assert result.code == 2
    assert remedy in result.err


@pytest.mark.parametrize("task", ["mutual", "mutual:plus"])
def test_the_reasoner_is_a_parlai_agent(evaluate, task):
    assert evaluate(task, "incharacter/reasoner")["r@1"] == 1
