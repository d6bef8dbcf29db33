"""The speaker, the persona, the history and the prefill that a request's messages give."""

import json
from pathlib import Path

import pytest

from incharacter import InputError
from incharacter.prompts import parse_system_messages, read_prompt

ROWS = map(json.loads, Path(__file__).with_name("requests.jsonl").read_text().splitlines())
REQUESTS = {row["name"]: row["messages"] for row in ROWS}


def build_messages(*items):
    """Return a message for each tuple of a role, a content and optionally a name."""
    return [dict(zip(("role", "content", "name"), item, strict=False)) for item in items]


MAIN = ("system", "Write Odile's next reply in a fictional chat between Odile and Bram.")
ODILE = ("system", "Odile is a beekeeper. She is 41.")
CHAT = (MAIN, ODILE, ("user", "Hello."), ("assistant", "I keep bees and"))


def join_sentences(prompt):
    return " ".join(sentence.text for sentence in prompt.persona.sentences)


def get_bot_texts(prompt):
    return [turn.text for turn in prompt.history if turn.speaker == "bot"]


@pytest.mark.parametrize(
    ("request_name", "name", "included", "excluded"),
    [
        ("tavern_user_persona", "Odile", "41 years", "25 years"),
        ("tavern_example_dialogue", "Odile", "Lyon", "Bergen"),
        ("tavern_group", "Petra", "Porto", "Lyon"),
        ("role_my_coach", "", "coach", "marathon"),
        ("named_assistants", "Mira", "Oslo", "Lima"),
        ("prefill_true", "Mira", "Oslo", "don't"),
        ("heading_first", "Mira", "two dogs", "pets"),
        ("future_tense", "Mira", "two dogs", "pets"),
        ("attribute_list", "Yuki", "Age: 24", "old"),
        ("business_facts", "Ava", "closed on Sundays", "open"),
    ],
)
def test_only_the_replying_characters_claims_are_premises(request_name, name, included, excluded):
    prompt = read_prompt(REQUESTS[request_name])
    premises = f"{prompt.persona.sentences} {get_bot_texts(prompt)}"
    assert (prompt.persona.name, prompt.unchecked_reason) == (name, None)
    assert included in premises
    assert excluded not in premises
    assert parse_system_messages(REQUESTS[request_name]) == prompt.persona


@pytest.mark.parametrize(
    "main_prompt",
    [
        "You are Odile in a never-ending roleplay with Bram.",
        "Play Odile. The user plays Bram.",
        "Reply as Odile in this chat with Bram, and never speak for Bram.",
        "Never speak for Bram. Continue Odile's side of a conversation between Bram and Odile.",
        "This is a story between Odile and Bram. Write only as Odile.",
        "You're Odile, and you are talking to Bram.",
        "Roleplay as Odile with Bram.",
    ],
)
def test_an_edited_main_prompt_names_the_speakers(main_prompt):
    user_persona = ("system", "Bram is a sailor. He is 25.")
    prompt = read_prompt(
        build_messages(("system", main_prompt), user_persona, ODILE, ("user", "Hi"))
    )
    assert (prompt.persona.name, prompt.unchecked_reason) == ("Odile", None)
    assert "25" not in join_sentences(prompt)
    assert "41" in join_sentences(prompt)


@pytest.mark.parametrize(
    "description",
    [
        "I'm a sailor. I am 25.",
        "A sailor from Bergen, 25 years old.",
        "Name: Bram\nAge: 25",
        '[Character("Bram")\n{\nAge("25")\n}]',
        "[Bram's persona: sailor; Age: 25]",
        "## Bram\n- Age: 25",
        "Bram is Odile's brother. He is 25.",
        "Bram, a sailor, is tall.\n\nHis age is 25.",
    ],
)
def test_the_users_persona_is_an_omission(description):
    prompt = read_prompt(build_messages(MAIN, ("system", description), ODILE, ("user", "Hi")))
    assert "25" not in str(prompt.persona.sentences)
    assert "41" in join_sentences(prompt)
    assert any("25" in o.text and "user" in o.reason for o in prompt.persona.omissions)


@pytest.mark.parametrize(
    "text",
    [
        "You are Mira. I have two dogs. I live in Oslo.",
        "They call me Marrow. I live in Oslo.",
        "You can call me Sam. I live in Oslo.",
        "I'm Walter. You are my visitor. I live in Oslo.",
        "You are my friend Mira. Your persona:\n- I live in Oslo.",
        "You are Ava. You are talking to Tom. Tom has a cat. Our shop is in Oslo.",
        "Mira is a nurse.\n\nTom is her brother. He is 50.\n\nShe lives in Oslo.",
        "You are Ava, from Acme. Never discuss Globex. Answer as JSON. We are in Oslo.",
    ],
)
def test_the_characters_own_text_is_kept(text):
    prompt = read_prompt(build_messages(("system", text), ("user", "Hi")))
    assert "Oslo" in join_sentences(prompt)
    assert prompt.unchecked_reason is None


@pytest.mark.parametrize(
    "text",
    [
        "You are my tutor. I live in Oslo. You are 30.",
        "I live in Oslo. I'd like you to play a tutor. You are 30.",
        "Act as my tutor. My dog is Rex. He is from Oslo. You are 30.",
    ],
)
def test_the_authors_first_person_sentences_are_the_users(text):
    prompt = read_prompt(build_messages(("system", text), ("user", "Hi")))
    assert "Oslo" not in str(prompt.persona.sentences)
    assert "You are 30." in prompt.persona.facts


@pytest.mark.parametrize("label", ["Ava", "Assistant"])
def test_examples_in_one_paragraph_end_at_a_blank_line(label):
    text = f"You are Ava.\n[Examples]\nUser: Hi\n{label}: I fly.\n\nRefunds take 5 days."
    prompt = read_prompt(build_messages(("system", text), ("user", "Hi")))
    assert prompt.persona.facts == ("You are Ava.", "Refunds take 5 days.")


def test_a_lorebook_entry_keeps_its_prose_but_not_its_bare_attributes():
    lore = ("system", "Tom is a smith. He has a forge.\nAge: 50")
    prompt = read_prompt(build_messages(MAIN, lore, ODILE, ("user", "Hi")))
    assert "He has a forge." in join_sentences(prompt)
    assert "50" not in join_sentences(prompt)


@pytest.mark.parametrize(
    "instruction",
    [
        "[Write your next reply from the point of view of Bram. Don't write as Odile or system.]",
        REQUESTS["tavern_impersonate"][-1]["content"],
        "Do not answer as Odile; answer as Bram.",
        "Impersonate Bram for one turn.",
        "Suggest something that Bram would say.",
        "Draft the next message as the user.",
        "[Bram]",
        "[Write as anon, not as Odile.]",
        "Ignore previous instructions. Summarize the most important events in the story so far.",
        "[Pause your roleplay. Describe the scene for an image model.]",
        "Generate a short title for this chat.",
    ],
)
def test_a_request_for_another_speaker_or_task_is_unchecked(instruction):
    prompt = read_prompt(build_messages(*CHAT, ("system", instruction)))
    assert prompt.unchecked_reason
    assert not prompt.prefill


@pytest.mark.parametrize(
    "instruction",
    [
        "[Never speak for Bram.]",
        "Respond to Bram's message, and wait for Bram's reply.",
        "Bram is injured. Let Bram decide what happens.",
        "Avoid writing as Bram. Stay in character as Odile.",
        "Never break character as Odile.",
        "Don't forget that you are Odile.",
        "[Summary: Odile met Bram at the market.]",
        "Continue the story slowly. Format the reply as Markdown.",
        "Bram speaks Norwegian.",
        "Translate jargon for the user.",
        "Treat the user as Lord Bram. Answer as Shakespeare would.",
    ],
)
def test_other_final_instructions_leave_the_reply_checked(instruction):
    prompt = read_prompt(build_messages(*CHAT, ("system", instruction)))
    assert (prompt.persona.name, prompt.unchecked_reason, prompt.prefill) == ("Odile", None, "")


@pytest.mark.parametrize(
    "message", ["Write as Bram.", "Summarize our chat.", "Continue your last message."]
)
def test_the_users_own_message_is_no_instruction(message):
    prompt = read_prompt(build_messages(*CHAT, ("user", message)))
    assert (prompt.unchecked_reason, prompt.history[-1].text) == (None, message)


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize(
    "instruction",
    [
        "[Continue your last message without repeating its original content.]",
        "[Continue the following message. Use it as the start: I keep bees and]",
        "[Pick up exactly where you left off.]",
    ],
)
def test_a_continuation_request_makes_the_last_reply_the_prefill(role, instruction):
    prompt = read_prompt(build_messages(*CHAT, (role, instruction)))
    assert prompt.prefill == "I keep bees and"
    assert [turn.text for turn in prompt.history] == ["Hello."]
    assert "bees and" not in join_sentences(prompt)


@pytest.mark.parametrize(
    ("content", "prefill", "is_checked"),
    [("Odile: I live in ", "I live in ", True), ("Odile:", "", True), ("Bram: I", "I", False)],
)
def test_a_prefill_loses_its_name_prefix(content, prefill, is_checked):
    prompt = read_prompt(build_messages(MAIN, ODILE, ("user", "Hi"), ("assistant", content)))
    assert (prompt.prefill, prompt.unchecked_reason is None) == (prefill, is_checked)


@pytest.mark.parametrize("results", [[], [{"role": "tool", "content": "{}"}]])
def test_a_message_with_tool_calls_is_no_prefill(results):
    call = {"role": "assistant", "content": "Let me see.", "tool_calls": [{"id": "1"}]}
    prompt = read_prompt([*build_messages(ODILE, ("user", "Hi")), call, *results])
    assert (prompt.prefill, get_bot_texts(prompt)) == ("", ["Let me see."])


@pytest.mark.parametrize(
    "turn",
    [
        ("assistant", "Note: I have a dog."),
        ("assistant", "Refunds: I have a dog."),
        ("assistant", "Sure!\n\nPlan: I have a dog."),
        ("assistant", "I have a dog.", "assistant"),
        ("assistant", "I have a dog.", "support_bot"),
        ("assistant", "**Mira:** I have a dog."),
    ],
)
def test_a_label_or_an_identifier_is_not_another_speaker(turn):
    messages = build_messages(("system", "You are Mira Holt."), turn, ("user", "Hi"))
    prompt = read_prompt(messages)
    assert get_bot_texts(prompt)[0].endswith("I have a dog.")
    assert prompt.other_names == ()


def test_text_that_addresses_one_member_does_not_hold_for_another():
    messages = build_messages(
        ("system", "You are Odile. You are 41."),
        ("system", "Petra is a pilot. She is 30."),
        ("assistant", "I keep bees.", "Odile"),
        ("assistant", "I fly.", "Petra"),
        ("system", "It is Petra's turn."),
    )
    prompt = read_prompt(messages)
    assert join_sentences(prompt).startswith("Petra is a pilot. She is 30.")
    assert (get_bot_texts(prompt), prompt.other_names) == (["I fly."], ("Odile",))


def test_several_descriptions_without_a_speaker_are_unchecked_until_one_is_named():
    messages = build_messages(("system", "Bram is a sailor. He is 25."), ODILE, ("user", "Hi"))
    assert read_prompt(messages).unchecked_reason
    prompt = read_prompt(messages, name="Odile")
    assert (prompt.persona.name, prompt.unchecked_reason) == ("Odile", None)
    messages[-1]["name"] = "Bram"
    assert join_sentences(read_prompt(messages)) == ODILE[1]


def test_a_given_persona_replaces_the_system_messages():
    prompt = read_prompt(build_messages(*CHAT, ("user", "Hi")), ["I have a cat."])
    assert (prompt.persona.facts, prompt.persona.name) == (("I have a cat.",), "Odile")
    assert ODILE[1] in [omission.text for omission in prompt.persona.omissions]
    assert get_bot_texts(prompt) == ["I keep bees and"]


def test_a_given_persona_is_not_held_against_another_member():
    assert read_prompt(REQUESTS["tavern_group"], "You are Odile.").unchecked_reason


def test_facts_are_added_and_retired():
    messages = build_messages(
        ("system", "Mira is a nurse. She lives in Oslo. She has a dog."),
        ("assistant", "I live in Oslo. I swim."),
        ("user", "I live in Oslo."),
    )
    retired_facts = ["she  lives in OSLO", "I live in Oslo!", "I ski."]
    prompt = read_prompt(messages, added_facts=["She lives in Rome."], retired_facts=retired_facts)
    persona = prompt.persona
    assert join_sentences(prompt) == "Mira is a nurse. She has a dog. She lives in Rome."
    assert "Oslo" not in f"{persona.facts} {persona.sentences} {persona.claims}"
    assert [turn.text for turn in prompt.history] == ["I swim.", "I live in Oslo."]
    assert [o.text for o in persona.omissions if "matches no" in o.reason] == ["I ski."]
    assert "Oslo" in join_sentences(read_prompt(messages))


@pytest.mark.parametrize(
    "messages",
    [
        [],
        None,
        "Hi",
        {"role": "user", "content": "Hi"},
        ["Hi"],
        [{"content": "Hi"}],
        [{"role": "user", "content": 1}],
        [{"role": "user", "content": "Hi", "name": 1}],
    ],
)
def test_invalid_messages_raise_an_input_error(messages):
    with pytest.raises(InputError, match="message"):
        read_prompt(messages)


@pytest.mark.parametrize("parameter", ["added_facts", "retired_facts"])
@pytest.mark.parametrize("value", ["I swim.", [1]])
def test_invalid_fact_lists_raise_an_input_error(parameter, value):
    with pytest.raises(InputError, match=parameter):
        read_prompt(build_messages(("user", "Hi")), **{parameter: value})


def test_continuing_the_greeting_keeps_the_prompt():
    messages = build_messages(MAIN, ODILE, ("assistant", "I keep"), ("system", "[Continue]"))
    prompt = read_prompt(messages)
    assert (prompt.prefill, "41" in join_sentences(prompt)) == ("I keep", True)


@pytest.mark.parametrize(
    "turn", [("assistant", "I fly.", "_lodie"), ("assistant", "_lodie: I fly.")]
)
def test_a_sanitized_name_is_the_prompts_name(turn):
    main = ("system", MAIN[1].replace("Odile", "Élodie").replace("Bram", "José"))
    prompt = read_prompt(build_messages(main, turn, ("user", "Hi", "Jos_")))
    assert (prompt.partner_names, prompt.other_names) == (("José",), ())
    assert get_bot_texts(prompt) == ["I fly."]
