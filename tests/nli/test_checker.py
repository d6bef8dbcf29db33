import numpy as np
import pytest

from incharacter.core.errors import InputError, ModelError
from incharacter.inference.encoder import Encoder
from incharacter.nli.calibration import Calibration
from incharacter.nli.checker import Case, Checker
from incharacter.nli.gate import Gate
from incharacter.zoo.registry import resolve_model
from incharacter.zoo.settings import GateSettings

DOGS, NO_PETS = "I have two dogs.", "I do not have any pets."
PERSONA = ["I am a nurse.", DOGS, "I live in Leeds."]


@pytest.fixture
def recording_checker(checker, monkeypatch):
    """The default model with no gate and an empty cache, and the pairs that reach it."""
    scored_pairs, predict = [], checker.nli.predict
    monkeypatch.setattr(
        checker.nli,
        "predict",
        lambda pairs, boundary: scored_pairs.extend(pairs) or predict(pairs, boundary),
    )
    return Checker(checker.nli), scored_pairs


def test_a_contradiction_with_the_persona_names_the_fact_as_it_was_given(checker):
    verdict = checker.check(NO_PETS, ["I am a nurse.", "i have two dogs ."], ["Any pets?"])
    assert (verdict.flagged, verdict.evidence) == (True, "i have two dogs .")
    assert checker.calibration.threshold <= verdict.contradiction <= 1


def test_a_consistent_reply_passes(checker):
    verdict = checker.check("Yes, I have two dogs.", [DOGS], ["Any pets?"])
    assert (verdict.flagged, verdict.evidence, verdict.sentence) == (False, None, None)


def test_the_bot_is_held_to_its_own_turns_and_not_the_partners(checker):
    assert checker.check(NO_PETS, history=[DOGS, "Any pets?"]).evidence == DOGS
    assert checker.check(NO_PETS, history=[DOGS]).contradiction == 0


def test_no_turn_of_the_partners_is_ever_a_premise(recording_checker):
    checker, scored_pairs = recording_checker
    roles = {"I own a zebra.": "user", "I ski.": "user", DOGS: "assistant", "I knit.": "user"}
    checker.check(NO_PETS, history=[{"role": r, "content": text} for text, r in roles.items()])
    # A premise may quote, in brackets, the words that it answers.
    assert [premise.rpartition("] ")[2] for premise, _ in scored_pairs] == [DOGS]


@pytest.mark.parametrize("sentence_count", [100, 300])
def test_one_bad_sentence_is_found_at_the_end_of_a_long_reply(checker, sentence_count):
    reply = "The weather has been lovely all week long. " * sentence_count + NO_PETS
    verdict = checker.check(reply, [DOGS])
    assert (verdict.evidence, verdict.sentence) == (DOGS, NO_PETS)


@pytest.mark.parametrize("reply", ["", "  ", "🐕🐕", "..."])
def test_a_reply_without_words_contradicts_nothing(checker, reply):
    assert checker.check(reply, PERSONA).contradiction == 0


def test_capitals_do_not_hide_a_contradiction(checker):
    assert checker.check(NO_PETS.upper(), [DOGS]).flagged


def test_a_batch_gives_each_case_its_own_verdict(checker):
    cases = [Case.of("Hi!"), Case.of(NO_PETS, [DOGS]), Case.of(""), Case.of(DOGS, [NO_PETS])]
    assert [v.evidence for v in checker.check_many(cases)] == [None, DOGS, None, NO_PETS]
    assert checker.check_many([]) == []


def test_a_pair_is_scored_once_until_the_cache_is_cleared(recording_checker):
    checker, scored_pairs = recording_checker
    first = checker.check(DOGS, PERSONA[:2])
    assert checker.check(DOGS, PERSONA[:2]) == first
    checker.check_many([Case.of(DOGS, PERSONA)] * 2)
    assert len(scored_pairs) == len(set(scored_pairs)) == 3
    checker.clear_cache()
    checker.check(DOGS, PERSONA)
    assert len(scored_pairs) == 6


def test_a_gate_passes_only_the_nearest_facts_over_its_floor(tiny):
    encoder = Encoder.load(resolve_model(tiny("roberta", labels=None), "encoder"))
    replies = PERSONA[:0:-1]
    assert Gate(encoder, GateSettings(floor=-1, most=1)).select_pairs(PERSONA, replies) == [
        (2, 0),
        (1, 1),
    ]
    assert Gate(encoder, GateSettings(floor=0.999, most=3)).select_pairs(PERSONA, replies) == [
        (2, 0),
        (1, 1),
    ]
    assert len(Gate(encoder, GateSettings(floor=-1, most=9)).select_pairs(PERSONA, replies)) == 6


def test_an_untrained_encoder_is_no_gate(tiny):
    with pytest.raises(ModelError, match="not a trained gate"):
        Gate.load(tiny(labels=None))


def test_calibration_scales_the_odds_of_contradiction_alone():
    probabilities = np.array([[0.1, 0.3, 0.6]])
    np.testing.assert_allclose(Calibration().apply(probabilities), probabilities)
    scaled = Calibration(2, np.log(4)).apply(probabilities)  # odds of 1.5 become 9
    np.testing.assert_allclose(scaled, [[0.025, 0.075, 0.9]])


@pytest.mark.parametrize("threshold", [0, 1.5, float("nan")])
def test_an_impossible_threshold_is_refused(threshold):
    with pytest.raises(InputError, match="threshold"):
        Calibration(threshold=threshold)
