"""Properties of `read_prompt` over generated requests."""

import random
import re
import time
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incharacter import InputError
from incharacter.personas.parser import parse_persona
from incharacter.prompts import read_prompt

NAMES = ["Odile", "Petra Voss", "Bram", "Zoë", "Kai", "Jean-Luc", "Captain Reyes"]
DESCRIPTIONS = [
    "{name} is a pilot. She lives in {city}.",
    "{name} is a smith.\nHe was born in {city}.",
    "Name: {name}\nHome: {city}",
    "[{name}'s job: cook; Home: {city}]",
]


def build_request(rng, mode, action):
    """Return messages in SillyTavern's default order, and the names of three speakers.

    Each speaker's text has its own marker word: Owntown, Usertown, Membertown or Exampletown.
    """
    character, user, member = rng.sample(NAMES, 3)
    is_group, name_mode = rng.random() < 0.5, rng.choice(["default", "field", "prefix"])
    cast = f"{member}, {character}" if is_group else character

    def describe(name, city):
        return ("system", rng.choice(DESCRIPTIONS).format(name=name, city=city), "")

    def build_turn(role, name, text, has_field=True):
        if name_mode == "field" and mode != "single":
            return (role, text, re.sub(r"[^a-zA-Z0-9]", "_", name) if has_field else "")
        has_prefix = mode == "single" or name_mode == "prefix" or (is_group and role == "assistant")
        return (role, f"{name}: {text}" if has_prefix else text, "")

    partners = f"{rng.choice([cast, character])} and {user}"
    marker = f"[Start a new group chat. Group members: {cast}]" if is_group else "[New chat]"
    turns = [
        build_turn("assistant", character, "I like Owntown.\n\nIt is quiet."),
        *[build_turn("assistant", member, "I like Membertown.")] * is_group,
    ]
    user_index = rng.randint(1, len(turns))  # in a group, members reply in a row
    turns.insert(user_index, build_turn("user", user, "I like Usertown."))
    items = [
        ("system", f"Write {character}'s next reply in a fictional chat between {partners}.", ""),
        *[("system", "Dragons nest in the north.", "")] * rng.randint(0, 1),
        describe(user, "Usertown"),
        *[describe(member, "Membertown")] * is_group,
        describe(character, "Owntown"),
        ("system", "[Example Chat]", ""),
        ("system", "I love Exampletown.", "example_user"),
        ("system", "I hate Exampletown.", "example_assistant"),
        ("system", marker, ""),
        *turns,
    ]
    if is_group and action != "impersonate":
        items.append(("system", f"[Write the next reply only as {character}.]", ""))
    items += [("system", "Keep it short.", "")] * rng.randint(0, 1)  # post-history instructions
    if action in ("continue", "prefill"):
        items.append(build_turn("assistant", character, "I was about to", action == "prefill"))
    instructions = {
        "impersonate": f"[Write from the point of view of {user}. Don't write as {character}.]",
        "continue": "[Continue your last message without repeating it.]",
    }
    items += [("system", instructions[action], "")] if action in instructions else []
    items = post_process(items, mode, {"example_user": user, "example_assistant": character})
    messages = [{"role": role, "content": text, "name": name} for role, text, name in items]
    return messages, character, user, member if is_group else None


def post_process(items, mode, example_names):
    """Return `items` as the front end sends them in `mode`."""
    if mode == "plain":
        return items
    if mode == "squash":
        excluded = ("[New", "[Start", "[Example", "[Write the next")
        runs = groupby(
            items,
            lambda item: item[0] == "system" and not (item[2] or item[1].startswith(excluded)),
        )
        return [
            item
            for is_squashed, run in runs
            for item in ([("system", "\n".join(i[1] for i in run), "")] if is_squashed else run)
        ]
    first_turn_index = next(index for index, item in enumerate(items) if item[0] != "system")
    unnamed = []
    for index, (role, text, name) in enumerate(items):
        is_demoted = mode == "strict" and role == "system" and index > first_turn_index
        prefix = f"{example_names.get(name, name)}: " if name else ""
        unnamed.append(("user" if is_demoted or mode == "single" else role, prefix + text))
    runs = groupby(unnamed, lambda item: item[0])
    return [(role, "\n\n".join(text for _, text in run), "") for role, run in runs]


@pytest.mark.parametrize("action", ["reply", "impersonate", "continue", "prefill"])
@pytest.mark.parametrize("mode", ["plain", "squash", "merge", "strict", "single"])
def test_every_layout_gives_only_the_characters_own_claims(mode, action):
    for seed in range(60):
        messages, character, user, member = build_request(random.Random(seed), mode, action)
        prompt = read_prompt(messages)
        bot_texts = [turn.text for turn in prompt.history if turn.speaker == "bot"]
        sentences = str(prompt.persona.sentences)
        assert prompt.persona.name == character, messages
        assert [name.replace("-", " ") for name in prompt.partner_names] == [user.replace("-", " ")]
        assert len(prompt.other_names) == bool(member), messages
        assert "Owntown" in sentences, messages
        assert sentences.count("town") == sentences.count("Owntown"), messages
        assert "next reply only" not in sentences, messages
        assert bot_texts == ["I like Owntown.\n\nIt is quiet."], messages
        assert bool(prompt.unchecked_reason) == (action == "impersonate"), messages
        assert prompt.prefill == ("I was about to" if action in ("continue", "prefill") else ""), (
            messages
        )


FRAGMENTS = [
    *"[]\n .:_*#'",
    *["\n\n", "Odile", "Bram: ", "You are ", "as ", "I ", "[New chat]", "[Continue]", "Name: "],
    "Write Odile's reply in a chat between Odile and Bram.",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool"]), "content": TEXTS},
    optional={"name": TEXTS},
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(MESSAGES, min_size=1, max_size=5), st.none() | TEXTS, st.lists(TEXTS, max_size=2))
def test_any_valid_messages_are_read(messages, name, facts):
    prompt = read_prompt(messages, name=name, added_facts=facts, retired_facts=facts)
    assert all(sentence.text.strip() for sentence in prompt.persona.sentences)


@pytest.mark.parametrize("fragment", ["A-", "A", "a ", "[", "as Mira ", "Bram: a\n\n", "{{//"])
def test_a_repeated_fragment_takes_linear_time(fragment):
    def measure_seconds(length):
        text = fragment * (length // len(fragment))
        roles = ("system", "assistant", "user", "system")
        start_time = time.process_time()
        with suppress(InputError):
            parse_persona(text)
        read_prompt([{"role": role, "content": text} for role in roles])
        return time.process_time() - start_time

    assert measure_seconds(48_000) < 30 * max(measure_seconds(4_800), 0.01)
