"""Read what an instruction says about the next reply: its speaker, and its kind.

Users edit a front end's templates, so these patterns match a name's grammatical role, and never
a template's sentence.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from incharacter.core.text import split_sentences
from incharacter.prompts.names import MAX_NAME_COUNT, find_same_name, match_name
from incharacter.voice import find_name
from incharacter.voice.grammar import is_imperative

THE_USER = "the user"
_MAX_SENTENCE_LENGTH = 400
_MAX_MARKER_LENGTH = 400
_OPENING_LENGTH = 2000
_CUE_LENGTH = 40
_WORD_START = re.compile(r"(?<![\w'’-])[^\W\d_]")
_CLAUSE_BREAK = re.compile(r"[;:—–(]|,(?= (?:not|never|only|just|write|reply|speak)\b)|\bbut\b")
_NEGATION = re.compile(
    r"(?:\b(?:not|never|no|avoid|without|refrain|instead of|than)|n't)\b"
    r"(?! (?:ever )?(?:break|forget|stop|drop|leav|fail))"  # "Never break character as Odile."
)
_CUE_BEFORE = re.compile(
    r"\b(?:(?<!such )(?<!well )(?<!user )as(?: if you were| only)?"
    r"|impersonat\w+|play(?:ing)?|portray|become"
    r"|(?:you are|you're|be)(?: now)?|(?:voice|view|viewpoint|perspective|pov|role|behalf) of"
    r"|(?:writ|speak|repl|respond|answer|messag|line)\w* (?:only )?(?:for|from|by)"
    r"|(?:speaker|next|turn)(?: is|:)) $"
)
_CUE_AFTER = re.compile(
    r"'s? (?:own )?(?:next \w+|voice|perspective|point of view|viewpoint|pov|reply|response|turn)\b"
    r"| (?:(?:speak|repl|respond|answer|talk|write|goe)\w*s|is|(?:will|should|must) \w+)"
    r" (?:next|now)\b| (?:speaks|replies|responds|answers)\W*$| would (?:say|write|reply|send)\b"
)
_OBJECT_CUE = re.compile(r"\b(?:to|on|at|about|after|until|when|if|mirror|match|wait for) $")
_OPENING_POSSESSIVE = re.compile(r"'s? (?:\w+ )?(?:repl|respons|messag|line|dialog|part|side)")
_FORMAT_NAME = re.compile(r"[A-Z]{2,}|Markdown")
_CAST = re.compile(r"\b(?:between|by|of|with|featuring|starring) ")
_LIST_SEPARATOR = re.compile(r",? (?:and|&) |, ")
_PARTNER = re.compile(
    r"\b(?:(?:chat|conversation|[Rr]ole-?play(?: as [\w-]+)?"
    r"|(?:are|'re|is) (?:chatt|talk|speak)ing) (?:with|to)"
    r"|(?:[Tt]he user(?:'s name)? is|user (?:plays|named|called)|I(?: will|'ll)? play)(?: as)?) "
)
_EXAMPLE_MARKER = re.compile(r"\b(?:example|sample)s?\b", re.I)
_CHAT_MARKER = re.compile(
    r"\b(?:new|start|begin)\w*\b.{0,20}\b(?:chat|conversation|dialog|story|role-?play|scene)"
    r"|\b(?:chat|conversation|dialog(?:ue)?|story|role-?play) (?:start|begin)",
    re.I,
)
_CONTINUATION = re.compile(
    r"\b(?:continue|resume|finish|extend|complete|pick up|carry on|go on|keep \w+ing)\b[^.!?]{0,30}"
    r"\b(?:(?:last|previous|following|above|same|unfinished|your|that) "
    r"(?:message|reply|response|sentence|text)|(?:left|cut|broke) off|stopped)"
    r"|^\W*(?:continue|go on|keep going)\W*$",
    re.I,
)
_TASK = re.compile(
    r"\W*(?:(?:please|now|ooc:|system(?: note)?:) )*"
    r"(?:(?:summari[sz]e|sum up|recap)\b(?! your)|(?:translate|classify|extract) (?:the|this)\b"
    r"|(?:write|give|generate|create|provide|produce|make|suggest|output|list)\b(?: [\w-]+,?){0,7}"
    r" (?:summary|synopsis|recap|title|keywords|tags|caption)\b"
    r"|(?:pause|stop|suspend) (?:\w+ )?role-?play)",
    re.I,
)


class Opening(NamedTuple):
    """The speakers that the first sentences of a prompt name."""

    speaker: str = ""
    """The character that the model is told to be."""
    participants: tuple[str, ...] = ()
    """The others in the conversation. Front ends name the user last."""


class SpeakerCue(NamedTuple):
    """A name that an instruction gives the speaker's role."""

    name: str
    is_negated: bool


def is_bracketed(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


def is_marker(line: str) -> bool:
    """Return whether `line` separates chats, as "[Example Chat]" or "[Start a new Chat]" does."""
    line = line.strip()
    if len(line) > _MAX_MARKER_LENGTH or not is_bracketed(line):
        return False
    title = re.split(r"[.:]", line)[0]
    return len(title.split()) <= 8 and bool(
        _EXAMPLE_MARKER.search(title) or _CHAT_MARKER.search(title)
    )


def is_speaker_note(text: str, known_names: Sequence[str]) -> bool:
    """Return whether `text` is one bracketed line that says who does, or does not, speak next."""
    text = text.strip()
    return is_bracketed(text) and "\n" not in text and bool(find_speaker_cues(text, known_names))


def read_marker_members(line: str) -> list[str]:
    """Return the group members that the marker `line` lists after a colon."""
    _, _, members = line.strip(" [].").rpartition(": ") if ": " in line else ("", "", "")
    return [name for name in _LIST_SEPARATOR.split(members) if name and match_name(name)]


def is_continuation_request(text: str) -> bool:
    """Return whether the instruction `text` asks to continue the last assistant message."""
    sentence = next(iter(_split_instruction(text[:_MAX_SENTENCE_LENGTH])), "")
    match = _CONTINUATION.search(sentence)
    return match is not None and not _NEGATION.search(sentence[: match.start()].lower())


def is_task_request(text: str) -> bool:
    """Return whether the instruction `text` asks for a summary, a title or a similar text."""
    return any(_TASK.match(sentence) for sentence in _split_instruction(text))


@lru_cache(maxsize=256)
def read_opening(text: str) -> Opening:
    """Return the speakers that the start of the prompt `text` names."""
    sentences = _split_instruction(text[:_OPENING_LENGTH])
    addressed_names = map(_find_addressed_name, filter(_is_instruction, sentences))
    speaker, participants = next(filter(None, addressed_names), ""), list[str]()
    for sentence in sentences:
        if _is_instruction(sentence) or sentence.startswith(("I ", "I'", "The user", "This is ")):
            for match in _CAST.finditer(sentence):
                names = _read_name_list(sentence[match.end() :])
                if len(names) > 1 and find_same_name(speaker, names):
                    participants += names
            participants += (match_name(sentence[m.end() :]) for m in _PARTNER.finditer(sentence))
    others = (name for name in participants if name and not find_same_name(name, [speaker]))
    return Opening(speaker, tuple(dict.fromkeys(others)))


def find_speaker_cues(text: str, known_names: Sequence[str]) -> list[SpeakerCue]:
    """Return the names that the instruction `text` says do, or do not, speak next."""
    alone = text.strip(" []*.:")
    if alone in known_names:
        return [SpeakerCue(alone, False)]
    return [
        cue
        for sentence in _split_instruction(text)
        for cue in _iter_cues(sentence, (*known_names, THE_USER))
    ]


def _split_instruction(text: str) -> list[str]:
    sentences = split_sentences(text.replace("’", "'"))
    return [sentence[:_MAX_SENTENCE_LENGTH].strip("[]*#- ") for sentence in sentences]


def _is_instruction(sentence: str) -> bool:
    if sentence.startswith(("You ", "You'", "Your ", "I want you ")) or is_imperative(sentence):
        return True
    # In "Compose Odile's reply", a name follows the verb.
    first, _, rest = sentence.partition(" ")
    if rest.startswith(("as ", "only as ")):
        return True
    name = match_name(rest)
    return first.isalpha() and bool(name and _OPENING_POSSESSIVE.match(rest, len(name)))


def _find_addressed_name(sentence: str) -> str:
    for start, name in _iter_names(sentence, ()):
        is_possessor = _OPENING_POSSESSIVE.match(sentence, start + len(name))
        before = sentence[:start].lower()
        if is_possessor and not (_NEGATION.search(before) or _OBJECT_CUE.search(before)):
            return name
    if sentence.startswith(("You ", "You'", "Your ")) and " as " not in sentence:
        return find_name([sentence])
    cues = _iter_cues(sentence, ())
    return find_name([sentence]) or next((cue.name for cue in cues if not cue.is_negated), "")


def _iter_names(sentence: str, known_names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the offset and the text of each name. Only a known name may open `sentence`."""
    end = 0
    initials = {name[:1] for name in known_names}
    for word in _WORD_START.finditer(sentence):
        start = word.start()
        if start < end or not (word[0].isupper() or word[0] in initials):
            continue
        name = match_name(sentence[start:], known_names)
        if name and (start or name in known_names):
            end = start + len(name)
            yield start, name


def _iter_cues(sentence: str, known_names: Sequence[str]) -> Iterator[SpeakerCue]:
    for start, name in _iter_names(sentence, known_names):
        before, after = sentence[:start].lower(), sentence[start + len(name) :].lower()
        near = before[-_CUE_LENGTH:]
        is_possessor = after.startswith("'") and after[2:].strip(" .,") != ""
        has_cue_before = _CUE_BEFORE.search(near) and not (
            is_possessor or after.startswith(" would")
        )
        has_cue = has_cue_before or _CUE_AFTER.match(after)
        is_format = name not in known_names and _FORMAT_NAME.fullmatch(name)
        if has_cue and not (is_format or _OBJECT_CUE.search(near)):
            yield SpeakerCue(name, bool(_NEGATION.search(_CLAUSE_BREAK.split(before)[-1])))


def _read_name_list(text: str) -> list[str]:
    """Return the names in the list that `text` starts with. A single word may be lower case."""
    names = []
    for item in _LIST_SEPARATOR.split(text.rstrip(".!"))[:MAX_NAME_COUNT]:
        name = match_name(item) or (item if item.isalnum() and item not in ("me", "you") else "")
        names += [name] * bool(name)
        if name != item:
            break
    return names
