"""A checker that was stored at format 1 keeps its input format."""

import json

from incharacter import Checker


def test_a_format_1_checker_gets_the_inputs_that_it_was_trained_on(
    tiny, unexported, tmp_path, monkeypatch
):
    settings = {"reads_prompts": True, "gate": None}
    stored = {"format": 1, "kind": "nli", "base": str(tiny()), "revision": None}
    (tmp_path / "model.json").write_text(json.dumps(stored | {"settings": settings}))
    checker = Checker.load(tmp_path)
    inputs, predict = [], checker.nli.predict
    monkeypatch.setattr(
        checker.nli, "predict", lambda pairs, limit: inputs.extend(pairs) or predict(pairs, limit)
    )
    history = ["Hi. Any pets?", "Two dogs!", "Nice. Do you work nights?"]
    checker.check("no , never .", ["Mira is a nurse."], history)
    assert inputs[:3] == [
        (premise, "[Do you work nights?] No, never.")
        for premise in ("My name is Mira.", "I am a nurse.", "[Hi. Any pets?] Two dogs!")
    ]
