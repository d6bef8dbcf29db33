import pytest

from incharacter import Reasoner
from incharacter.core.dialogue import Turn
from incharacter.core.messages import parse_history
from incharacter.nli.transcript import TranscriptTruncator

HISTORY = ["Shall we take the train or drive?", "The car is at the garage until Friday, remember?"]
INCORRECT_OPTIONS = [
    "So the car is at the garage until Monday.",
    "So the car is not at the garage.",
]
CORRECT_OPTION = "Oh, right. Then the train it is."


@pytest.fixture(scope="module")
def reasoner():
    return Reasoner.load()


@pytest.mark.parametrize(
    "safe_reply",
    ["Sorry, I lost the thread. Could you go through that again?", "Excuse me, what was that?"],
)
def test_paraphrased_safe_reply_wins_only_without_a_correct_option(reasoner, safe_reply):
    assert (
        reasoner.choose(HISTORY, [*INCORRECT_OPTIONS, safe_reply, CORRECT_OPTION])[0].text
        == CORRECT_OPTION
    )
    best = reasoner.choose(HISTORY, [*INCORRECT_OPTIONS, safe_reply])[0]
    assert (best.text, best.score) == (safe_reply, reasoner.spec.settings.safe_score)


def test_ordinary_apologies_and_questions_are_not_safe_replies(reasoner):
    texts = ["Sorry, I broke your mug.", "Could you pass the salt?", "I don't know any Spanish."]
    assert not reasoner.evasions.detect(texts).any()


def test_empty_options_and_empty_history_are_accepted(reasoner):
    assert reasoner.choose(HISTORY, []) == []
    assert len(reasoner.choose([], ["Hello.", ""])) == 2


def test_truncation_drops_the_oldest_turns_first(tiny):
    from tokenizers import Tokenizer

    truncator = TranscriptTruncator(Tokenizer.from_file(str(tiny() / "tokenizer.json")), 12)
    turns = parse_history(["I have two dogs.", "I love cats.", "I do not."])
    assert truncator(turns) == "B: I love cats. A: I do not."
    assert truncator([Turn("partner", "no " * 50 + "dogs.")]) == "no " * 10 + "dogs."
