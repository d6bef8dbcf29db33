from dataclasses import replace

import pytest
from rich.console import Console

from incharacter import Candidate, Reply, Verdict
from incharacter.cli.why import render_explanation

BLOCKED = Candidate("[red]No pets.", 0.9, 0, 0.25, Verdict(0.97, True, "I have two dogs."))
CHOSEN = Candidate("Two dogs!", 0.8, 1, 0.0, Verdict(0.01, False))
LOW_SCORING = Candidate("It rains.", 0.1, 2)


def render_text(reply):
    console = Console(width=100)
    with console.capture() as capture:
        console.print(render_explanation(replace(reply, min_score=0.5)))
    return " ".join(capture.get().split())


def test_each_candidate_has_its_scores_and_evidence():
    text = render_text(Reply(CHOSEN.text, "persona", (BLOCKED, CHOSEN, LOW_SCORING), CHOSEN))
    assert "came from the persona" in text
    assert "blocked 0.90 0.97 0.25 0.65 [red]No pets. contradicts: I have two dogs." in text
    assert "said 0.80 0.01 0.00 0.80 Two dogs!" in text
    assert "no fit 0.10 - - - It rains." in text


@pytest.mark.parametrize(
    ("candidates", "reason"),
    [
        ((BLOCKED, LOW_SCORING), "that fits contradicts"),
        ((LOW_SCORING,), "nothing fits"),
        ((), "was empty"),
    ],
)
def test_a_safe_reply_has_its_reason(candidates, reason):
    assert reason in render_text(Reply("Go on?", "safe", candidates))
