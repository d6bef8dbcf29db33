import copy
from itertools import product

import numpy as np
import pytest

from incharacter import Agent
from incharacter.agents.rerank import Reranking
from incharacter.core import limits
from incharacter.core.errors import InputError, ModelError
from incharacter.core.messages import parse_history
from incharacter.personas.parser import parse_persona
from incharacter.retrieval.source import Proposal

DOGS, NO_PETS, CONSISTENT_REPLY = (
    "I have two dogs.",
    "I do not have any pets.",
    "Yes, I have two dogs.",
)
PERSONA = [DOGS, "I work as a nurse."]


class StubRanker:
    """A candidate source and ranker with fixed `scores`."""

    def __init__(self, scores):
        self.scores = scores

    def propose(self, persona, history):
        return [Proposal(text, text, "bank") for text in self.scores]

    def score(self, persona, history, candidates):
        return np.array([self.scores[text] for text in candidates], float)


def create_agent_with_scores(scores, checker, **options):
    return Agent([StubRanker(scores)], StubRanker(scores), checker, persona=[DOGS], **options)


@pytest.mark.parametrize("weight", [0, 1])
def test_flagged_candidate_is_never_chosen_whatever_its_margin(checker, weight):
    agent = create_agent_with_scores(
        {NO_PETS: 1000, CONSISTENT_REPLY: 0}, checker, reranking=Reranking(weight)
    )
    reply = agent.reply("Any pets?")
    assert (reply.text, reply.fallback) == (CONSISTENT_REPLY, False)
    assert [(candidate.text, candidate.verdict.evidence) for candidate in reply.blocked] == [
        (NO_PETS, DOGS)
    ]


def test_safe_reply_is_used_when_all_eligible_candidates_contradict(checker):
    reply = create_agent_with_scores(
        {NO_PETS: 1, CONSISTENT_REPLY: -9}, checker, min_score=0
    ).reply("Any pets?")
    assert reply.fallback
    assert reply.text not in (NO_PETS, CONSISTENT_REPLY)
    assert [candidate.text for candidate in reply.blocked] == [NO_PETS]


def test_candidates_below_a_consistent_top_candidate_are_not_checked(checker):
    reply = create_agent_with_scores({CONSISTENT_REPLY: 1, NO_PETS: 0}, checker).reply("Any pets?")
    assert [candidate.verdict is None for candidate in reply.candidates] == [False, True]


def test_no_checker_gives_the_top_candidate_and_no_candidates_a_safe_reply():
    assert (
        create_agent_with_scores({NO_PETS: 1, CONSISTENT_REPLY: 0}, None).reply("Any pets?").text
        == NO_PETS
    )
    assert create_agent_with_scores({}, None).reply("Any pets?").fallback


@pytest.mark.parametrize(
    "message",
    ["", " \n", "😀🐕", "\ud83d\x00", "你好", "word " * 2000, "x" * 5000],
    ids=["empty", "blank", "emoji", "lone surrogate", "chinese", "long", "one long word"],
)
def test_any_message_gets_a_reply_and_the_chat_continues(agent, message):
    agent.reset(PERSONA)
    assert agent.reply(message).text.strip()
    assert agent.reply("Nice day today.").text.strip()
    assert [turn.speaker for turn in agent.history] == ["partner", "bot"] * 2


def test_message_over_the_limit_is_rejected_and_not_stored(agent):
    with pytest.raises(InputError, match="limit"):
        agent.reply("x" * (limits.TEXT_CHARACTERS + 1))
    assert agent.history == []


def test_upper_case_message_gets_the_same_reply(agent):
    upper_case, sentence_case = (
        agent.respond(PERSONA, [message]) for message in ("WHAT IS YOUR JOB", "What is your job?")
    )
    assert upper_case.text == sentence_case.text


def test_a_new_persona_answers_about_itself(agent):
    agent.reset(PERSONA)
    assert "nurse" in agent.reply("What do you do for work?").text
    assert "two dogs" in agent.reply("Do you have any dogs?").text


def test_one_fact_is_found_among_two_hundred(agent):
    colours = "red blue green black white pink grey brown purple yellow".split()  # noqa: SIM905
    nouns = "hat coat bike mug lamp rug sofa kite clock vase".split()  # noqa: SIM905
    facts = [
        f"My {relative} has a {colour} {noun}."
        for relative, colour, noun in product(("aunt", "cousin"), colours, nouns)
    ]
    facts[100] = "I work as a nurse."
    assert "nurse" in agent.respond(facts, ["What do you do for work?"]).text


def test_a_long_chat_has_no_repeats_and_keeps_its_persona(agent):
    unchecked = copy.copy(agent)
    unchecked.checker = None
    unchecked.reset(["I was born in Lisbon."])
    topics = ["pizza", "jazz", "football", "rain", "coffee"]
    replies = [unchecked.reply(f"I really like {topic}.") for topic in topics * 20]
    reply_texts = [reply.text for reply in replies if not reply.fallback]
    assert len(set(reply_texts)) == len(reply_texts) >= 3 * len(topics)
    unchecked.checker = agent.checker
    assert "Lisbon" in unchecked.reply("Where were you born?").text


def test_respond_is_stateless_and_reset_keeps_the_persona(agent):
    agent.reset(PERSONA)
    agent.respond(["I am a pilot."], ["Hello!"])
    assert agent.history == []
    first = agent.reply("Hello!").text
    agent.reset()
    assert (agent.history, agent.persona) == ([], parse_persona(PERSONA))
    assert agent.reply("Hello!").text == first


def test_a_candidates_score_does_not_depend_on_the_others(agent):
    history = parse_history(["Any pets?"])
    bank = agent.ranker.bank
    bank_reply = bank.exchanges[bank.search("Any pets?").rows[0]].reply
    texts = [CONSISTENT_REPLY, bank_reply, "", CONSISTENT_REPLY, "The train leaves at six."]
    batched = agent.ranker.score(parse_persona(PERSONA), history, texts)
    unbatched = [agent.ranker.score(parse_persona(PERSONA), history, [text])[0] for text in texts]
    np.testing.assert_allclose(batched, unbatched, atol=1e-3)
    assert batched[0] > batched[-1]


def test_plain_encoder_is_rejected_as_a_ranker(tiny):
    with pytest.raises(ModelError, match="not a trained ranker"):
        Agent.load(nli=None, ranker=tiny(labels=None), generator=None)
