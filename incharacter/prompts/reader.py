"""Read the persona, the history and the prefill from a request's messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from incharacter.core import limits
from incharacter.core.dialogue import Omission, Persona, Turn
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_messages
from incharacter.core.validation import require_list, require_text
from incharacter.personas.layout import EXAMPLE_DIALOGUE
from incharacter.personas.parser import PersonaLike, parse_persona
from incharacter.prompts.attribution import filter_prompts
from incharacter.prompts.instructions import (
    is_continuation_request,
    is_speaker_note,
    is_task_request,
)
from incharacter.prompts.names import deduplicate_names, find_same_name, is_same_name
from incharacter.prompts.speakers import (
    AMBIGUOUS_SPEAKER,
    WRITES_AS_OTHER,
    Cast,
    identify_cast,
    is_own_turn,
)
from incharacter.prompts.transcript import Transcript, read_transcript
from incharacter.prompts.updates import add_facts, retire_facts

TURN_INSTRUCTION = "an instruction for this turn"
REPLACED_PROMPT = "replaced by the given persona"


@dataclass(frozen=True)
class Prompt:
    """What a request says about the reply that it asks for."""

    persona: Persona
    """The facts that hold for the character who replies, with its name."""
    history: tuple[Turn, ...] = ()
    """The earlier turns. Only those of the character who replies are the bot's."""
    prefill: str = ""
    """The start of the reply, from a trailing assistant message."""
    partner_names: tuple[str, ...] = ()
    """The names of the user."""
    other_names: tuple[str, ...] = ()
    """The names of the other characters in a group chat."""
    unchecked_reason: str | None = None
    """Why the reply is not held to `persona`, such as a request to write as the user."""
    expects_json: bool = False


def read_prompt(
    messages: Sequence[Mapping[str, Any]],
    persona: PersonaLike = None,
    name: str | None = None,
    added_facts: Sequence[str] = (),
    retired_facts: Sequence[str] = (),
) -> Prompt:
    """Return what the OpenAI `messages` say about the next reply.

    Args:
        messages: The request's messages.
        persona: The persona, in place of the one in the system messages.
        name: The character who replies. By default it is read from `messages`.
        added_facts: Facts that hold in addition to the persona.
        retired_facts: Sentences of the persona or of earlier replies that no longer hold.

    Raises:
        InputError: If `messages` is not a non-empty list of messages, or exceeds a limit.
    """
    transcript = read_transcript(parse_messages(messages))
    if not messages:
        raise InputError("`messages` is empty. Send at least one message.")
    name = "" if name is None else " ".join(require_text(name, "name").split())
    cast = identify_cast(transcript, name)
    if persona is None:
        persona = _build_persona(transcript, cast)
    else:
        persona, cast = _replace_persona(parse_persona(persona, name or None), transcript, cast)
    history = _build_history(transcript, cast)
    if retired_facts := _require_facts(retired_facts, "retired_facts"):
        persona, history = retire_facts(persona, history, retired_facts)
    if added_facts := _require_facts(added_facts, "added_facts"):
        persona = add_facts(persona, added_facts)
    prefill = transcript.prefill.text if transcript.prefill else ""
    return Prompt(
        persona, history, prefill, cast.partner_names, cast.other_names, cast.unchecked_reason
    )


def parse_system_messages(messages: Sequence[Mapping[str, Any]]) -> Persona:
    """Return the persona of the character who replies to `messages`, which may be empty."""
    transcript = read_transcript(parse_messages(messages))
    return _build_persona(transcript, identify_cast(transcript))


def stated_facts(prompt: str) -> tuple[str, ...]:
    """Return the facts that the checker reads from the system prompt `prompt`.

    Instructions are included, since the checker finds that they contradict nothing.
    """
    return parse_system_messages([{"role": "system", "content": prompt}]).facts


def _require_facts(facts: Sequence[str], parameter: str) -> list[str]:
    items = require_list(facts, parameter, limits.PERSONA_FACTS)
    return [require_text(item, f"an item of {parameter}") for item in items]


def _build_history(transcript: Transcript, cast: Cast) -> tuple[Turn, ...]:
    is_fully_named = bool(transcript.members) or any(
        is_same_name(turn.name, cast.speaker) for turn in transcript.turns
    )
    return tuple(
        Turn("bot" if is_own_turn(turn, cast, is_fully_named) else "partner", turn.text)
        for turn in transcript.turns
    )


def _build_persona(transcript: Transcript, cast: Cast) -> Persona:
    instructions = tuple(m.text for m in transcript.instructions if m.role == "system")
    cast = cast._replace(unchecked_reason=None)
    return _parse_prompts(transcript.prompts, instructions, transcript.examples, cast)


@lru_cache(maxsize=256)  # a chat sends the same prompt with every request
def _parse_prompts(
    prompts: tuple[str, ...], instructions: tuple[str, ...], examples: tuple[str, ...], cast: Cast
) -> Persona:
    omissions = [Omission(text, EXAMPLE_DIALOGUE) for text in examples]
    texts = list(prompts)
    names = tuple(filter(None, (cast.speaker, *cast.partner_names, *cast.other_names)))
    for instruction in instructions:
        if is_continuation_request(instruction) or is_task_request(instruction):
            omissions.append(Omission(instruction, TURN_INSTRUCTION))
            continue
        # A front end may merge the note that selects the speaker with other instructions.
        for is_note, lines in groupby(instruction.split("\n"), lambda s: is_speaker_note(s, names)):
            if is_note:
                omissions += (Omission(line, TURN_INSTRUCTION) for line in lines)
            else:
                texts.append("\n".join(lines))
    limits.require_at_most(
        sum(map(len, texts)), limits.TEXT_CHARACTERS, "characters in the system messages"
    )
    text, filtered = filter_prompts(texts, cast)
    persona = parse_persona(text.strip("\n"), cast.speaker)
    return replace(persona, omissions=(*filtered, *persona.omissions, *omissions))


def _replace_persona(persona: Persona, transcript: Transcript, cast: Cast) -> tuple[Persona, Cast]:
    """Return the given `persona` with a name and its omissions, and `cast` adjusted to it."""
    reason = cast.unchecked_reason
    if persona.name and find_same_name(persona.name, cast.other_names):
        if reason == AMBIGUOUS_SPEAKER or not cast.speaker:
            other_names = deduplicate_names((*cast.other_names, cast.speaker), [persona.name])
            cast = cast._replace(speaker=persona.name, other_names=other_names)
        else:
            cast = cast._replace(unchecked_reason=reason or WRITES_AS_OTHER)
    if reason == AMBIGUOUS_SPEAKER:
        cast = cast._replace(unchecked_reason=None)
    omissions = tuple(Omission(text, REPLACED_PROMPT) for text in transcript.prompts if text)
    name = persona.name or ("" if reason == AMBIGUOUS_SPEAKER else cast.speaker)
    return replace(persona, name=name, omissions=persona.omissions + omissions), cast
