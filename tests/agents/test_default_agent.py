"""The default agent, whose generator competes with retrieval."""

import re
from types import SimpleNamespace

import pytest

from incharacter import Agent, AgentConfig

NORA = ["My name is Nora.", "I work as a nurse.", "I have two dogs, Biscuit and Juno."]
CAPTAIN = "Rook is a smuggler. His ship, the Petrel, makes 14 knots. He is divorced."


@pytest.mark.parametrize(
    ("persona", "history", "expected"),
    [
        (NORA, ["I'm Sam", "Nice to meet you.", "What's my name?"], "Sam"),
        (NORA, ["Any pets?", "Two dogs.", "What are their names?"], "Biscuit.*Juno"),
        (NORA, ["Hi", "Hello!", "What's my sister called?"], "n't (told|said|mention)"),
        (NORA, ["You're a lawyer, right?"], "nurse"),
        (CAPTAIN, ["Got a ship?", "Yes, the Petrel.", "How fast does it go?"], "14|[Ff]ourteen"),
        (CAPTAIN, ["How long have you been married?"], "divorce|not married"),
    ],
)
def test_replies_follow_up_remember_and_correct(default_agent, persona, history, expected):
    reply = default_agent.respond(persona, history)
    assert re.search(expected, reply.text) and not reply.fallback


def test_the_generator_is_asked_only_where_retrieval_is_unsure(default_agent):
    greeting, question = (default_agent.respond(NORA, [text]) for text in ("hi", "Why nursing?"))
    assert (greeting.source, question.source) == ("bank", "generator")
    assert len(question.candidates) > 1


def test_retrieval_stands_in_when_every_generated_reply_is_flagged(agent):
    class ContradictingGenerator:
        def generate(self, messages, count):
            return ["I have no pets."]

    options = {"min_score": agent.min_score, "generator": ContradictingGenerator()}
    reply = Agent(agent.sources, agent.ranker, agent.checker, **options).respond(
        NORA, ["Any pets?"]
    )
    assert reply.source == "persona" and "I have no pets." in [c.text for c in reply.blocked]


@pytest.mark.parametrize(
    ("text", "is_sent"), [("You drive a blue Fiat.", True), ("I drive a blue Fiat.", False)]
)
def test_the_users_fact_may_be_recalled_but_not_adopted(agent, text, is_sent):
    generator = SimpleNamespace(generate=lambda messages, count: [text])
    bot = Agent(agent.sources, agent.ranker, agent.checker, generator=generator)
    history = ["I drive an old blue Fiat.", "Nice.", "What make is my car?"]
    assert (bot.respond(["My only car is a yellow Volvo."], history).text == text) == is_sent


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "generator"),
        ({"generator": "none"}, None),
        ({"generator": None}, None),
        ({"bank": "mine"}, None),
        ({"bank": "mine", "generator": "generator"}, "generator"),
    ],
)
def test_the_default_generator_is_off_with_another_bank(options, expected):
    assert AgentConfig(**options).generator_name == expected
