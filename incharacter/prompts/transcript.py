"""Separate a request's messages into its prompt, its turns and its final instructions."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from incharacter.core.messages import Message
from incharacter.prompts.instructions import (
    is_bracketed,
    is_continuation_request,
    is_marker,
    is_speaker_note,
    read_marker_members,
    read_opening,
)
from incharacter.prompts.names import (
    deduplicate_names,
    find_described_name,
    is_bot_identifier,
    is_proper_name,
    is_role_name,
    is_same_name,
    map_sanitized_names,
    split_label,
)

_EXAMPLE_NAMES = ("example_user", "example_assistant")
_WORD = re.compile(r"\w+")
_SANITIZED_LABEL = re.compile(r"^\w++(?=: )", re.M | re.ASCII)
_INNER_WORD = re.compile(r"(?<=[\w,] )[^\W\d_a-z]\w*")


class Transcript(NamedTuple):
    """A request's messages by their function. A turn's `name` is its speaker's, if known."""

    prompts: tuple[str, ...]
    """The system messages before the end of the last turn."""
    examples: tuple[str, ...]
    turns: tuple[Message, ...]
    instructions: tuple[Message, ...]
    """The system messages after the last turn, and any that were merged into that turn."""
    prefill: Message | None
    members: tuple[str, ...]
    """The characters that a group chat's marker lists."""


def read_transcript(messages: Sequence[Message]) -> Transcript:
    """Return the parts of `messages`, with merged messages split and "Name:" prefixes removed."""
    if len(messages) == 1 and messages[0].role == "user":
        messages = _split_single_message(messages[0])
    examples, messages = _extract_examples(messages)
    has_prefill = bool(messages) and messages[-1].is_continuable
    end = len(messages) - has_prefill
    start = _find_instruction_start(messages[:end])
    instructions = list(messages[start:end])
    dialogue = [message for message in messages[:start] if message.role != "system"]
    if dialogue and dialogue[-1].role == "user" and not instructions:
        instructions = _find_merged_instructions(dialogue[-1].text)
        is_only_instructions = "\n\n".join(m.text for m in instructions) == dialogue[-1].text
        if is_only_instructions and len(dialogue) > 1 and _has_continuation_request(instructions):
            dialogue.pop()
    if has_prefill:
        dialogue.append(messages[-1])
    elif dialogue and dialogue[-1].is_continuable and _has_continuation_request(instructions):
        has_prefill = True
        # Front ends put the continued message after the instructions that follow the history.
        end = max(index for index, message in enumerate(messages) if message.is_continuable)
        start = _find_instruction_start(messages[:end])
        instructions[:0] = messages[start:end]
    prompts = tuple(message.text for message in messages[:start] if message.role == "system")
    members = deduplicate_names(name for text in prompts for name in _find_members(text))
    known_words = _collect_name_words((*prompts, *(message.text for message in instructions)))
    dialogue = _restore_names(dialogue, prompts, members)
    turns = list(_split_turns(dialogue, known_words.union(*map(_WORD.findall, members))))
    prefill = turns.pop() if has_prefill else None
    return Transcript(prompts, examples, tuple(turns), tuple(instructions), prefill, members)


def _restore_names(
    dialogue: list[Message], prompts: Sequence[str], members: Sequence[str]
) -> list[Message]:
    """Return `dialogue` with each sanitised name in the spelling of `prompts` or `members`."""
    openings = map(read_opening, prompts)
    names = [name for opening in openings for name in (opening.speaker, *opening.participants)]
    if not (spellings := map_sanitized_names((*members, *names))):
        return dialogue
    return [
        message._replace(
            name=spellings.get(message.name, message.name),
            text=_SANITIZED_LABEL.sub(lambda m: spellings.get(m[0], m[0]), message.text),
        )
        for message in dialogue
    ]


def _has_continuation_request(instructions: Sequence[Message]) -> bool:
    return any(
        is_continuation_request(line)
        for message in instructions
        for line in message.text.splitlines()
    )


def _ends_with_marker(message: Message) -> bool:
    return message.role == "system" and is_marker(message.text.rstrip().rpartition("\n")[2])


def _find_instruction_start(messages: Sequence[Message]) -> int:
    """Return the index after the last turn or, in a chat without turns, after the last marker."""
    turn_indices = [index for index, message in enumerate(messages) if message.role != "system"]
    if turn_indices:  # a prompt may also follow the only turns
        has_prompt = len(turn_indices) <= turn_indices[-1]
        return min(turn_indices[-1] + 1 + (not has_prompt and _is_prompt(messages)), len(messages))
    marker_indices = (index for index, message in enumerate(messages) if _ends_with_marker(message))
    return max(marker_indices, default=len(messages) - 1) + 1


def _is_prompt(messages: Sequence[Message]) -> bool:
    """Return whether the first system message of `messages` is not a bracketed instruction."""
    return not is_bracketed(next((m.text.strip() for m in messages if m.role == "system"), ""))


def _extract_examples(messages: Sequence[Message]) -> tuple[tuple[str, ...], list[Message]]:
    """Return the example texts and the other messages. Turns between markers are examples."""
    marker_indices = [index for index, message in enumerate(messages) if _ends_with_marker(message)]
    example_range = range(marker_indices[0], marker_indices[-1]) if marker_indices else range(0)
    examples, others = [], []
    for index, message in enumerate(messages):
        if message.name in _EXAMPLE_NAMES or (index in example_range and message.role != "system"):
            examples.append(message.text)
        else:
            others.append(message)
    return tuple(examples), others


def _find_merged_instructions(text: str) -> list[Message]:
    """Return the bracketed paragraphs that end the user message `text`.

    Front ends send system messages in this form to models that accept only one.
    """
    paragraphs = text.split("\n\n")
    start = len(paragraphs)
    while start and is_bracketed(paragraphs[start - 1].strip()):
        start -= 1
    return [Message("user", paragraph) for paragraph in paragraphs[start:]]


def _split_single_message(message: Message) -> list[Message]:
    """Return the messages that a front end merged into `message`: a prompt, then named turns."""
    paragraphs = message.text.split("\n\n")
    labels = [split_label(paragraph)[0] for paragraph in paragraphs]
    if not any(labels[1:]) or not (opening := read_opening(paragraphs[0])).speaker:
        return [message]
    speakers = {opening.speaker, *opening.participants}
    marker_index = max((i for i, text in enumerate(paragraphs) if is_marker(text)), default=0)
    speakers.update(_find_members(paragraphs[marker_index]))
    turn_indices = [i for i in range(marker_index + 1, len(labels)) if labels[i] in speakers]
    if not turn_indices:
        return [message]
    user_name = opening.participants[-1] if opening.participants else ""
    end = len(paragraphs) - len(_find_merged_instructions(message.text))
    messages = [Message("system", "\n\n".join(paragraphs[: turn_indices[0]]))]
    names = sorted(filter(None, speakers))
    for start, stop in pairwise([*turn_indices, end]):
        # An instruction that selects the speaker ends the history. Others may follow it.
        note_indices = (i for i in range(start, stop) if is_speaker_note(paragraphs[i], names))
        note_index = next(note_indices, stop)
        text, is_user = "\n\n".join(paragraphs[start:note_index]), labels[start] == user_name
        messages.append(Message("user" if is_user else "assistant", text, "", not is_user))
        messages += (Message("system", paragraph) for paragraph in paragraphs[note_index:stop])
    return [*messages, *(Message("system", paragraph) for paragraph in paragraphs[end:])]


@lru_cache(maxsize=256)
def _find_members(prompt: str) -> tuple[str, ...]:
    markers = filter(is_marker, prompt.splitlines())
    return tuple(name for marker in markers for name in read_marker_members(marker))


def _collect_name_words(texts: Sequence[str]) -> frozenset[str]:
    return frozenset[str]().union(*map(_find_name_words, texts))


@lru_cache(maxsize=256)
def _find_name_words(text: str) -> frozenset[str]:
    """Return the words that `text` capitalises in mid-sentence, or introduces as names."""
    opening = read_opening(text)
    names = (find_described_name(text), opening.speaker, *opening.participants)
    return frozenset(_INNER_WORD.findall(text)).union(*map(_WORD.findall, names))


def _split_turns(dialogue: Sequence[Message], known_words: Collection[str]) -> Iterator[Message]:
    """Yield the turns of `dialogue`, named by their `name` field or their "Name:" prefix."""
    labels = [split_label(message.text.lstrip())[0] for message in dialogue]

    def is_known(label: str) -> bool:
        return bool(label) and all(
            word in known_words or (index and word.islower())
            for index, word in enumerate(_WORD.findall(label))
        )

    # An unknown label is a name where several messages have one, or beside a known name.
    name_count = sum(map(is_proper_name, labels))
    accepts_any_name = name_count > 1 or any(map(is_known, labels))
    has_one_assistant = len({m.name for m in dialogue if m.role == "assistant"} - {""}) == 1
    for message, label in zip(dialogue, labels, strict=True):
        name = message.name.replace("_", " ").strip()
        if is_role_name(name) or (has_one_assistant and is_bot_identifier(name)):
            name = ""
        if label and is_role_name(label):
            yield message._replace(text=split_label(message.text.lstrip())[1], name=name)
        elif is_same_name(label, name) or (
            not name and (is_known(label) or (accepts_any_name and is_proper_name(label)))
        ):
            yield from _split_merged_turns(message, known_words)
        else:
            yield message._replace(name=name)


def _split_merged_turns(message: Message, known_words: Collection[str]) -> Iterator[Message]:
    """Yield a turn for each paragraph of `message` that a name opens, as its first does."""
    first, *paragraphs = message.text.lstrip().split("\n\n")
    name, text = split_label(first)
    parts = [text]
    for paragraph in paragraphs:
        label, text = split_label(paragraph)
        if label and (label == name or label in known_words or is_proper_name(label)):
            yield message._replace(text="\n\n".join(parts), name=name)
            name, parts = label, [text]
        else:
            parts.append(paragraph)
    yield message._replace(text="\n\n".join(parts), name=name)
