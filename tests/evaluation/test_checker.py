import json

import numpy as np
import pytest

from incharacter.core.text import split_words
from incharacter.evaluation.checker import (
    CheckerRun,
    compute_calibration_error,
    compute_checker_metrics,
)
from incharacter.evaluation.checker_sets import add_unrelated_facts, load_checker_set
from incharacter.nli.checker import Case
from incharacter.tasks.cases import LabelledCase, score_cases
from incharacter.training.checker_examples import read_packaged_dialogues, read_packaged_pairs


def test_metrics_match_expected_values():
    cases = [LabelledCase(Case.of("x"), labels) for labels in (True, True, False, False, False)]
    result = compute_checker_metrics(
        CheckerRun("model", "set", cases, np.array([0.95, 0.35, 0.65, 0.05, 0.05]), 0.5)
    )
    assert result["recall"].value == 1 / 2
    assert result["false alarms"].value == pytest.approx(1 / 3)
    assert result["accuracy"].value == 3 / 5
    assert result["AUC"] == pytest.approx(5 / 6)
    assert result["calibration error"] == pytest.approx((0.05 + 0.65 + 0.65 + 0.1) / 5)


def test_scores_that_match_their_outcomes_have_no_calibration_error():
    assert compute_calibration_error(np.full(4, 0.25), np.array([True, False, False, False])) == 0


def test_no_test_case_is_among_the_packaged_training_pairs(tmp_path):
    trained = {
        (tuple(split_words(p.premise)), tuple(split_words(p.hypothesis)))
        for p, _ in read_packaged_pairs()
    }
    cases = [row.case for row in load_checker_set("cases", tmp_path).examples]
    tested = {
        (tuple(split_words(f)), tuple(split_words(c.reply))) for c in cases for f in c.persona.facts
    }
    assert len(cases) == 400
    assert not trained & tested


@pytest.mark.parametrize("name", ["roleplay", "support"])
def test_long_test_cases_share_no_prompt_with_training_or_calibration(name, tmp_path):
    tested, calibrated = (
        {row.case.persona.facts for row in load_checker_set(split, tmp_path).examples}
        for split in (name, f"{name}-valid")
    )
    trained = {dialogue.persona.facts for dialogue in read_packaged_dialogues()}
    assert len(tested) >= 50
    assert tested.isdisjoint(trained | calibrated)


def test_default_checker_is_accurate_with_and_without_unrelated_facts(checker, tmp_path):
    cases = load_checker_set("cases-valid", tmp_path).examples[::3]
    labels = [case.contradicts for case in cases]
    for rows in (cases, list(map(add_unrelated_facts, cases))):
        flagged = score_cases(checker, rows) >= checker.calibration.threshold
        assert np.mean(flagged == labels) >= 0.9


def test_command_reports_every_set_and_the_input_file(tiny_data, tmp_path, capsys):
    from incharacter.cli.main import main

    input_path, page = tmp_path / "own.jsonl", tmp_path / "report.html"
    row = {
        "persona": ["I have two dogs."],
        "reply": "I have <b>five</b> dogs.",
        "contradicts": "No",
    }
    input_path.write_text(json.dumps(row))
    sets = [f"--set={name}" for name in ("cases", "convai2", "decode", "support", "languages")]
    options = ["--nli=checker", "--limit=8", f"--data={tiny_data}", f"--html={page}", "--json"]
    with pytest.raises(SystemExit, match="0"):
        main(["eval", "checker", f"--input={input_path}", *sets, *options])
    result = json.loads(capsys.readouterr().out)
    assert result["input_accuracy"] == 0
    assert {"accuracy", "false_alarms", "false_alarms_with_50_facts", "decode_auc"} <= result.keys()
    rows = {row["set"]: row for row in result["tables"]["sets"]}
    assert "support_recall" in result
    assert rows["support"]["unchecked"] == 0 < rows["languages"]["unchecked"]
    assert "&lt;b&gt;five" in page.read_text()
