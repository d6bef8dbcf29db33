import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incharacter.core.dialogue import Turn
from incharacter.core.messages import parse_history
from incharacter.generation.prompt import PromptBuilder, build_prompt
from incharacter.personas.parser import parse_persona
from incharacter.training.embedding import load_stock_encoder

PERSONA = parse_persona("Mira is a baker. She does not eat meat.")
FILLER = [turn for n in range(100) for turn in ("Go on.", f"Chapter {n} was a good read.")]


@pytest.fixture(scope="module")
def builder():
    return PromptBuilder(load_stock_encoder())


def join_contents(messages):
    return "\n".join(message["content"] for message in messages)


def test_a_short_chat_is_whole_and_its_facts_are_as_written(builder):
    history = parse_history(["Hi!", "Hello.", "What do you eat?"])
    messages = builder.build(PERSONA, history)
    assert messages == build_prompt(PERSONA, history)
    assert messages[0]["content"].endswith("Mira is a baker.\nShe does not eat meat.")


def test_a_name_that_the_facts_lack_is_added():
    (message,) = build_prompt(parse_persona(["You are a baker."], "Mira"), [])
    assert message["content"].endswith("Name: Mira\nYou are a baker.")


def test_consecutive_turns_of_one_speaker_are_one_message():
    history = [Turn("partner", "Hi."), Turn("bot", ""), Turn("partner", "Hello?")]
    assert build_prompt(PERSONA, history)[1:] == [{"role": "user", "content": "Hi.\nHello?"}]


def test_a_large_persona_keeps_the_fact_that_the_message_is_about(builder):
    facts = [*(f"I own stamp number {n}." for n in range(500)), "My parrot is called Zig."]
    text = join_contents(builder.build(parse_persona(facts), parse_history(["Any birds as pets?"])))
    assert facts[0] in text and facts[-1] in text and len(text) < 1500


def test_a_long_chat_keeps_the_exchange_that_the_message_is_about(builder):
    exchange = ["My sister is a vet in Oslo.", "How nice."]
    history = parse_history([*exchange, *FILLER, "Where does my sister work?"])
    text = join_contents(builder.build(PERSONA, history))
    assert "\n".join(exchange) in text and text.endswith("read.\nWhere does my sister work?")


def test_most_prompts_of_a_long_chat_start_as_the_last_one_did(builder):
    histories = (parse_history([*FILLER[:end], "Go on."]) for end in range(100, 160, 2))
    assert len({builder.build(PERSONA, history)[2]["content"] for history in histories}) <= 6


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["bot", "partner"]), st.integers(0, 400)), max_size=40))
def test_the_size_is_bounded_and_the_message_is_last(builder, turns):
    history = [Turn(speaker, "It rained. " * count) for speaker, count in turns]
    messages = builder.build(PERSONA, [*history, Turn("partner", "Did it rain?")])
    assert messages[-1]["role"] == "user" and messages[-1]["content"].endswith("Did it rain?")
    assert len(join_contents(messages)) < 8000
