"""Decide which character replies, and who else is in the conversation."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from incharacter.core import limits
from incharacter.core.messages import Message
from incharacter.personas.parser import parse_text
from incharacter.prompts.instructions import (
    THE_USER,
    Opening,
    find_speaker_cues,
    is_task_request,
    read_opening,
)
from incharacter.prompts.names import (
    deduplicate_names,
    find_described_name,
    find_same_name,
    is_same_name,
)
from incharacter.prompts.transcript import Transcript

WRITES_AS_USER = "the request asks for a message from the user"
WRITES_AS_OTHER = "the request asks for another character's reply"
NON_CHARACTER_TASK = "the request asks for a summary or another task, not a reply"
AMBIGUOUS_SPEAKER = "the prompt describes several characters, and does not say which one replies"
_PERSON_EVIDENCE = re.compile(r"\b(?:s?he|his|her)\b|^\W*(?:name|character)\b", re.I)


class Cast(NamedTuple):
    """The speakers of a conversation."""

    speaker: str = ""
    """The character who replies, or "" if no message names one."""
    partner_names: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()
    addressee: str = ""
    """The character that the prompt calls "you", if that is not `speaker`."""
    unchecked_reason: str | None = None


def identify_cast(transcript: Transcript, name: str = "") -> Cast:
    """Return the speakers of `transcript`. `name` is the replying character, if it is given."""
    opening = _merge_openings(transcript.prompts)
    user_names = deduplicate_names(t.name for t in transcript.turns if t.role == "user")
    character_names = deduplicate_names(
        (*transcript.members, *(t.name for t in transcript.turns if t.role == "assistant")),
        excluded=user_names,
    )
    participants = deduplicate_names(opening.participants, excluded=(*character_names, name))
    partner_names = deduplicate_names(user_names or participants[-1:], (name, opening.speaker))
    character_names = deduplicate_names((*character_names, *participants), partner_names)
    described = deduplicate_names(map(_find_person, transcript.prompts), partner_names)
    default = opening.speaker or next(iter(described), "")
    known_names = deduplicate_names((name, default, *partner_names, *character_names, *described))
    requested, reason = _find_requested_speaker(transcript, known_names, name or default)
    if requested == THE_USER or find_same_name(requested, partner_names):
        requested, reason = "", WRITES_AS_USER
    elif requested and not find_same_name(requested, known_names) and (name or default):
        requested, reason = "", WRITES_AS_OTHER  # the prompt has no facts about this speaker
    speaker = name or requested or opening.speaker
    if speaker and not name:  # an instruction may use only the first name
        speaker = max(speaker, find_same_name(speaker, described), key=len)
    if not speaker:
        candidates = [n for n in described if find_same_name(n, character_names)] or described
        if len(candidates) > 1:
            reason = reason or AMBIGUOUS_SPEAKER
        speaker = next(iter(candidates), "") or _find_stated_name(transcript, partner_names)
    if not speaker and len(character_names) == 1:
        speaker = character_names[0]
    if _has_task_request(transcript, opening):
        reason = NON_CHARACTER_TASK
    # A given `name` may be another spelling of the prompt's character, unless that one has turns.
    is_other = not name or find_same_name(opening.speaker, character_names)
    addressee = opening.speaker if is_other and not is_same_name(opening.speaker, speaker) else ""
    other_names = deduplicate_names((*character_names, addressee), excluded=[speaker])
    return Cast(speaker, partner_names, other_names, addressee, reason)


def is_own_turn(turn: Message, cast: Cast, is_fully_named: bool) -> bool:
    """Return whether `turn` is the replying character's.

    Args:
        turn: A turn of the transcript.
        cast: The transcript's speakers.
        is_fully_named: Whether the character's turns are expected to have its name.
    """
    if turn.role != "assistant":
        return False
    if turn.name:
        return is_same_name(turn.name, cast.speaker)
    return not (cast.addressee or (is_fully_named and cast.other_names))


def _merge_openings(prompts: Sequence[str]) -> Opening:
    """Return the first of the openings of `prompts` that names a speaker, or else the first."""
    openings = list(map(read_opening, prompts))
    return next((opening for opening in openings if opening.speaker), (*openings, Opening())[0])


@lru_cache(maxsize=256)
def _find_person(prompt: str) -> str:
    """Return the name of the person that `prompt` opens by describing, or else ""."""
    name = find_described_name(prompt.lstrip().partition("\n")[0])
    return name if name and _PERSON_EVIDENCE.search(prompt) else ""


def _find_stated_name(transcript: Transcript, partner_names: Sequence[str]) -> str:
    name = parse_text("\n\n".join(transcript.prompts)[: limits.TEXT_CHARACTERS]).name
    return "" if find_same_name(name, partner_names) else name


def _find_requested_speaker(
    transcript: Transcript, known_names: Sequence[str], default: str
) -> tuple[str, str | None]:
    """Return the speaker that the prefill or the last instruction names, and an unchecked reason.

    The reason is set if an instruction only says that the character `default` does not speak.
    """
    if transcript.prefill and transcript.prefill.name[:1].isupper():
        name = transcript.prefill.name
        return find_same_name(name, known_names) or name, None
    for message in reversed(transcript.instructions):
        for line in reversed(message.text.splitlines()):
            cues = find_speaker_cues(line, known_names)
            if name := next((cue.name for cue in cues if not cue.is_negated), ""):
                return find_same_name(name, known_names) or name, None
            if find_same_name(default, (cue.name for cue in cues)):
                return "", WRITES_AS_OTHER
    return "", None


def _has_task_request(transcript: Transcript, opening: Opening) -> bool:
    if not opening.speaker and transcript.prompts and is_task_request(transcript.prompts[0][:200]):
        return True
    return any(is_task_request(message.text) for message in transcript.instructions[-1:])
