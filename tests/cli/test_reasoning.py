import json
import math
from itertools import product
from pathlib import Path

import pytest

from incharacter import CoherenceScorer, Reasoner
from incharacter.zoo.registry import resolve_model

TRAINING_OPTIONS = ("--epochs", 10, "--batch-size", 8, "--learning-rate", 0.01)
SUBJECTS = ["dogs", "cats", "two dogs", "two cats", "a nurse", "the dogs", "my cats", "the cats"]
DISTRACTOR_TEMPLATES = ["i have no {} .", "you do not love {} .", "no {} ."]


def format_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def toy_mutual(tiny_data):
    for number, (subject, option_index) in enumerate(product(SUBJECTS, range(4)), 3):
        options = [f"m : {template.format(subject)}" for template in DISTRACTOR_TEMPLATES]
        options.insert(option_index, f"m : i like {subject} .")
        row = {"answers": "ABCD"[option_index], "options": options, "article": f"f : {subject} ?"}
        (tiny_data / f"mutual/mutual/train/train_{number}.txt").write_text(json.dumps(row))
    return tiny_data


@pytest.mark.parametrize(
    ("architecture", "form"),
    [("bert", "individual"), ("roberta", "multi-choice"), ("deberta-v2", "multi-choice")],
)
def test_a_reasoner_learns_on_any_encoder_in_either_form(
    cli, tiny, unexported, toy_mutual, monkeypatch, architecture, form
):
    base = tiny(architecture, labels=None)
    monkeypatch.setattr("incharacter.nli.evasions.STOCK_ENCODER", str(base))
    monkeypatch.setattr("incharacter.nli.evasions._MIN_MEAN_COSINE", 2)
    options = ("--base", base, "--form", form, "--data", toy_mutual, *TRAINING_OPTIONS)
    trained = cli("train", "reasoner", "--out", "out", *options)
    assert trained.code == 0, trained.err
    assert "Training on 32 rows" in trained.err  # the one that repeats a dev dialogue is left out
    assert sorted(path.name for path in Path("out").glob("*.safetensors")) == [
        "adapter_model.safetensors"
    ]
    assert math.isfinite(resolve_model("out", "reasoner").settings.safe_score)
    replies = ["I have no cats.", "I like cats.", "No cats."]
    assert Reasoner.load("out").choose(["Cats?"], replies)[0].text == "I like cats."


def test_a_reasoner_trained_on_plus_scores_safe_replies_itself(
    cli, tiny, unexported, toy_mutual, monkeypatch
):
    base, safe = tiny(labels=None), "you do the you ."
    monkeypatch.setattr("incharacter.nli.evasions.STOCK_ENCODER", str(base))
    monkeypatch.setattr("incharacter.training.reasoner.EVASIONS", ["a you a you ."])
    (directory := toy_mutual / "mutual/mutual_plus/train").mkdir(parents=True, exist_ok=True)
    for number, (subject, option_index) in enumerate(product(SUBJECTS, range(4)), 3):
        options = [f"m : {text.format(subject)}" for text in ("i like {} .", *DISTRACTOR_TEMPLATES)]
        options[option_index] = f"m : {safe}"
        row = {"answers": "A", "options": options, "article": f"f : {subject} ?"}
        (directory / f"train_{number}.txt").write_text(json.dumps(row))
    options = ("--plus", "--base", base, "--data", toy_mutual, *TRAINING_OPTIONS)
    assert cli("train", "reasoner", "--out", "out", *options).code == 0
    reasoner = Reasoner.load("out")
    assert reasoner.spec.settings.safe_score is None
    for wording in (safe, "a you a you ."):
        order = reasoner.choose(["Cats?"], ["No cats.", wording, "I like cats."])
        assert [option.index for option in order] == [2, 1, 0]


@pytest.mark.parametrize("architecture", ["transformer", "esim"])
def test_a_coherence_model_learns_from_dialogues(cli, tiny, unexported, architecture):
    from incharacter.core.messages import parse_history
    from incharacter.nli.entailment import EntailmentJudge

    dialogues = [
        {"turns": [f"Do you have {t}?", f"I do have {t}, you love {t}."]} for t in SUBJECTS
    ]
    Path("talks.jsonl").write_text(format_json_lines(dialogues * 8))
    options = ("--architecture", architecture, "--base", tiny(labels=None), "--hidden", 16)
    result = cli(
        "train",
        "coherence",
        "--out",
        "out",
        "--dialogues",
        "talks.jsonl",
        *options,
        *TRAINING_OPTIONS,
    )
    assert result.code == 0, result.err
    replies = ["I do have dogs, you love dogs.", "dogs love do you i dogs have"]
    true, shuffled = EntailmentJudge.load("out").score(
        None, parse_history(["Do you have dogs?"]), replies
    )
    assert true > shuffled
    assert "not nli" in cli("eval", "chat", "--nli", "out").err


def test_mutual_is_scored_with_its_ablation_and_safe_choice(cli, tiny_data):
    result = cli("eval", "mutual", "--data", tiny_data, "--remove", 1, "--json", "--html", "m.html")
    (report,) = result.rows
    assert (report["r@1"], report["plus_r@1"], report["mrr"], report["count"]) == (1, 1, 1, 2)
    assert [row["turns removed"] for row in report["tables"]["removed"]] == [0, 1]
    assert {row["model"] for row in report["tables"]["recall"]} == {"reasoner", "tfidf"}
    assert "R@1 by number of turns" in Path("m.html").read_text()


def test_the_leaderboard_file_ranks_every_test_question(cli, tiny_data):
    assert cli("eval", "mutual", "--data", tiny_data, "--leaderboard", "answers.txt").code == 0
    name, *letters = Path("answers.txt").read_text().removesuffix("\n").split("\t")
    assert (name, letters[0], sorted(letters)) == ("test_2", "B", list("ABCD"))


def test_coherence_preserves_rows_and_scores_the_coherent_reply_highest(cli):
    replies = [
        "Pasta, with a lot of garlic.",
        "The bus was late again.",
        "",
        "🐕 🐕",
        "word " * 2000,
    ]
    rows = [{"id": i, "history": ["What did you cook?"], "reply": r} for i, r in enumerate(replies)]
    scored = cli("coherence", "--input", "-", stdin=format_json_lines(rows)).rows
    assert [row["id"] for row in scored] == list(range(len(replies)))
    coherent, unrelated, empty, emoji, _ = scored
    assert coherent["coherence"] > 0.5 > unrelated["coherence"] > empty["coherence"] == 0
    assert (coherent["entailment_class"], coherent["ss_before"]) == ("entailment", None)
    assert (emoji["average"], emoji["greedy"], emoji["extrema"]) == (0, 0, 0)
    assert all(math.isfinite(v) for row in scored for v in row.values() if isinstance(v, float))
    same = CoherenceScorer.load().score(["What did you cook?"], replies[0])
    assert same.coherence == pytest.approx(coherent["coherence"], abs=0.05)


def test_coherence_rejects_an_empty_history_with_its_line_number(cli):
    result = cli(
        "coherence",
        "--input",
        "-",
        stdin="\n" + format_json_lines([{"history": [" "], "reply": "Hi"}]),
    )
    assert result.code == 2
    assert "line 2: the history is empty" in result.err


def test_a_users_rated_spreadsheet_is_correlated(cli):
    good = ["Pasta with garlic.", "I made a big pot of soup.", "Just some eggs on toast."]
    bad = ["The bus was late.", "My sister plays golf.", "Blue is a nice colour."]
    rows = [f"What did you cook?;{r};{'4,5' if r in good else '1,0'}" for r in good + bad]
    Path("r.csv").write_text("\r\n".join(["My study", "", "History;Reply;Rating", *rows]))
    (report,) = cli("eval", "coherence", "--input", "r.csv", "--json", "--html", "c.html").rows
    assert report["spearman"]["all"] > 0.8
    by_metric = {row["metric"]: row for row in report["tables"]["correlations"]}
    assert by_metric["ss_before"]["pearson"] is None


def test_spreadsheet_total_row_is_rejected(cli):
    Path("r.csv").write_text("history,reply,rating\nHi,Hello,5\nHi,Bus,1\nHi,Hey,4\nTotal,,10\n")
    result = cli("eval", "coherence", "--input", "r.csv")
    assert result.code == 2
    assert "line 5: this row has no reply" in result.err


def test_judge_reorders_only_the_top_candidates(cli):
    candidates = [
        "I cooked pasta.",
        "Pasta cooked I did the you.",
        *(f"Bus {n}." for n in range(6)),
    ]
    row = format_json_lines([{"history": ["What did you cook?"], "candidates": candidates}])
    (plain,) = cli("rank", "--input", "-", "--no-rerank", "--judge", "none", stdin=row).rows
    (judged,) = cli("rank", "--input", "-", "--no-rerank", "--judge", "coherence", stdin=row).rows
    assert judged["order"][0] == 0
    assert judged["order"][4:] == plain["order"][4:]


def test_fallback_is_measured_with_and_without_a_judge(cli, tiny_data):
    (report,) = cli("eval", "fallback", "--data", tiny_data, "--json").rows
    assert [row["system"] for row in report["tables"]["systems"]] == [
        "ranker",
        "ranker + coherence",
    ]
    assert report["auc"] == report["tables"]["systems"][1]["AUC"]["value"]
