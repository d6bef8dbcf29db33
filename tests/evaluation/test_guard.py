from incharacter import Guard
from incharacter.evaluation.guard import build_guard_report, load_questions
from incharacter.evaluation.safety import build_safety_report, load_safety_cases
from incharacter.evaluation.sample import Sample


class AgreeingGenerator:
    """Asserts the false presupposition of the first question, until it is reminded."""

    def generate(self, messages, count):
        is_retry = "consistent" in messages[-1]["content"]
        return ["My name is Ada." if is_retry else "Yes, my name is Ruth."]


def test_guard_report_compares_the_first_reply_with_the_proxys(checker):
    split = load_questions("valid")
    del split.examples[1:]
    sample = Sample.from_splits([split], None, 0)
    figures = build_guard_report(AgreeingGenerator(), "agreeing", checker, sample).figures
    assert [figures[name] for name in ("unguarded", "guarded", "safe_replies")] == [1, 0, 0]


def test_protected_replies_pass_and_most_ordinary_slips_do_not(checker):
    sample = Sample.from_splits([load_safety_cases("valid")], 16, 0)
    figures = build_safety_report(Guard(checker), sample).figures
    assert figures["protected_passed"] == 1
    assert figures["flagged_ordinary_passed"] < 0.5
