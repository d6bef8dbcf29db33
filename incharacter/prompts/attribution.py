"""Remove from a prompt the text that is not about the replying character."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from incharacter.core.dialogue import Omission
from incharacter.core.text import split_sentences, starts_as_json
from incharacter.personas.attributes import LABEL
from incharacter.personas.layout import EXAMPLE_DIALOGUE, USER_TEXT
from incharacter.prompts.instructions import is_marker, read_opening
from incharacter.prompts.names import (
    find_described_name,
    find_known_subject,
    find_same_name,
    is_proper_name,
    is_role_name,
    is_same_name,
    split_label,
)
from incharacter.prompts.speakers import Cast
from incharacter.voice.grammar import QUOTATION, is_imperative

USER_PERSONA = "the user's persona"
OTHER_CHARACTER = "another character's description"
CHAT_MARKER = "a chat marker"
_MAX_SENTENCE_LENGTH = 400
_MARKUP = " \t[{*-•"
_FIRST_PERSON = re.compile(r"(?:I|My)\b")
_THIRD_PERSON = re.compile(r"(?:He|His|She|Her|They|Their)\b", re.I)
_SECOND_PERSON = re.compile(r"Your?\b")
_AUTHOR_REQUEST = re.compile(r"I(?:'d| would| will|'ll)? (?:want|need|like|ask) you\b")
_ROLE_REQUEST = re.compile(rf"{_AUTHOR_REQUEST.pattern} to (?:act|be|play|role-?play|pretend)\b")
_AUTHOR_REFERENCE = re.compile(
    rf"{_AUTHOR_REQUEST.pattern}"
    r"|(?:You|Your (?:job|task|role)|(?:Please )?(?i:act|be|play|pretend|role-?play|help|teach))"
    r"\b.*\b(?:my|(?<!call )me)\b"
)
_OWN_HEADING = re.compile(r"\b(?:your?|yourself|persona|character)\b", re.I)


@dataclass
class _Description:
    """The text that is being read, while it describes somebody other than the speaker."""

    reason: str = ""
    """Why the text is omitted. Empty while the text is about the speaker or the world."""
    is_whole_message: bool = False
    """Whether it opened its message, and so continues until a sentence has another subject."""
    keeps_prose: bool = False
    """Whether only attributes and first-person sentences are omitted, since they name nobody."""


def filter_prompts(prompts: Sequence[str], cast: Cast) -> tuple[str, list[Omission]]:
    """Return the text of `prompts` that holds for `cast.speaker`, and the omitted parts."""
    description_index = _find_description_index(prompts, cast.speaker)
    has_author = any(map(_has_author_reference, prompts))
    kept_texts, omissions = [], []
    for index, prompt in enumerate(prompts):
        if starts_as_json(prompt):
            kept_texts.append(prompt)
            continue
        # Front ends put the user's persona, which need not name them, before the character's.
        may_be_user = bool(cast.partner_names) and 0 < index < (description_index or 0)
        reader = _PromptReader(cast, has_author, description_index is not None)
        lines = []
        omitted_parts: list[Omission] = []
        for parts in reader.read_lines(prompt, may_be_user):
            lines.append(" ".join(part.text for part in parts if not part.reason))
            omitted_parts += (part for part in parts if part.reason and part.text.strip())
        kept_texts.append("\n".join(lines))
        for reason, run in groupby(omitted_parts, lambda part: part.reason):
            omissions.append(Omission(" ".join(part.text.strip() for part in run), reason))
    return "\n\n".join(kept_texts), omissions


def _find_description_index(prompts: Sequence[str], name: str) -> int | None:
    """Return the index of the first prompt with a line that introduces `name`, or None."""
    for index, prompt in enumerate(prompts):
        for line in prompt.splitlines():
            if find_known_subject(line, [name]) and is_same_name(find_described_name(line), name):
                return index
    return None


def _has_author_reference(prompt: str) -> bool:
    """Return whether `prompt` addresses the model as "you" and calls its own author "I"."""
    has_own_voice = False
    for sentence in split_sentences(prompt.replace("’", "'")):
        text = QUOTATION.sub("", sentence[:_MAX_SENTENCE_LENGTH])
        if _ROLE_REQUEST.match(text) or (not has_own_voice and _AUTHOR_REFERENCE.match(text)):
            return True
        # After "I'm Walter.", a sentence such as "You are my visitor." is the character's.
        has_own_voice = has_own_voice or bool(_FIRST_PERSON.match(text))
    return False


class _PromptReader:
    """Attributes the lines of one system message, in order."""

    def __init__(self, cast: Cast, has_author: bool, has_description: bool) -> None:
        self._cast = cast
        self._names = tuple(filter(None, (cast.speaker, *cast.partner_names, *cast.other_names)))
        self._has_author = has_author
        self._has_description = has_description
        self._description = _Description()
        self._is_own_section = False

    def read_lines(self, prompt: str, may_be_user: bool) -> Iterator[list[Omission]]:
        """Yield the parts of each line of `prompt`. A part that is kept has an empty reason."""
        lines = prompt.splitlines()
        opening = prompt.lstrip(f"\n{_MARKUP}")
        if may_be_user and _lacks_named_subject(opening):
            self._description = _Description(USER_PERSONA, is_whole_message=True)
        elif self._cast.addressee and opening.startswith("You") and read_opening(prompt).speaker:
            self._description = _Description(OTHER_CHARACTER, is_whole_message=True)
        expects_example, is_example, is_first = self._has_merged_dialogue(lines), False, True
        is_compact = False  # whether the examples are one paragraph. Merged messages are several.
        for previous, line in pairwise(["", *lines]):
            label, speech = split_label(line)
            if is_marker(line):
                expects_example, is_example, self._description = True, False, _Description()
                yield [Omission(line, CHAT_MARKER)]
                continue
            is_turn = bool(speech and (is_role_name(label) or find_same_name(label, self._names)))
            if expects_example and (is_turn or (is_example and is_proper_name(label))):
                is_example, is_compact = True, bool(previous.strip())
            elif line.startswith(("#", "<", "You are ")) or (is_compact and not line.strip()):
                is_example = False
            if is_example:
                yield [Omission(line, EXAMPLE_DIALOGUE)]
            elif speech.endswith("?") and find_same_name(label, self._cast.partner_names):
                self._description = _Description()
                yield [Omission(f"User: {speech}", "")]  # the parser reads it as an interview
            else:
                yield self._read_line(line, is_first)
            is_first = is_first and not line.strip()

    def _has_merged_dialogue(self, lines: Sequence[str]) -> bool:
        """Return whether the user and the character each open a paragraph of `lines`."""
        pairs = pairwise(["", *lines])
        labels = {split_label(line)[0] for previous, line in pairs if not previous.strip()}
        return bool(find_same_name(self._cast.speaker, labels)) and any(
            find_same_name(name, labels) for name in self._cast.partner_names
        )

    def _read_line(self, line: str, is_first: bool) -> list[Omission]:
        if line.startswith("#") or line.rstrip(" *").endswith(":"):
            self._is_own_section = bool(_OWN_HEADING.search(line.rpartition(". ")[2]))
        parts = []
        for index, sentence in enumerate(split_sentences(line)):
            self._update_description(sentence, not index, is_first and not index)
            text, description = sentence.lstrip(_MARKUP), self._description
            is_prose = text.endswith(".") and not (LABEL.match(text) or _FIRST_PERSON.match(text))
            is_kept = is_prose and (description.keeps_prose or self._relates_speaker(text))
            parts.append(Omission(sentence, "" if is_kept else description.reason))
        return parts if any(part.reason for part in parts) else [Omission(line, "")]

    def _relates_speaker(self, text: str) -> bool:
        """Return whether `text` names its subject and the speaker: "Bram is Odile's brother."."""
        first_name = self._cast.speaker.partition(" ")[0]
        return bool(first_name and first_name in text and find_known_subject(text, self._names))

    def _update_description(self, sentence: str, opens_line: bool, opens_message: bool) -> None:
        """Start or end the description of another person at `sentence`."""
        cast, current = self._cast, self._description
        text = sentence[:_MAX_SENTENCE_LENGTH].lstrip(_MARKUP).replace("’", "'")
        subject = find_known_subject(text, self._names)
        is_section = opens_message or (opens_line and not text.endswith((".", "!", "?")))
        if subject and subject == cast.speaker:
            self._description = _Description()
        elif subject:
            reason = USER_PERSONA if subject in cast.partner_names else OTHER_CHARACTER
            continues = current.is_whole_message and current.reason == reason
            self._description = _Description(reason, is_section or continues)
        elif _SECOND_PERSON.match(text):
            self._description = _Description(OTHER_CHARACTER if cast.addressee else "")
        elif self._has_author and _FIRST_PERSON.match(text) and not self._is_own_section:
            is_request = _AUTHOR_REQUEST.match(text) or re.search(r"\byour?\b", text)
            self._description = _Description("" if is_request else USER_TEXT)
        elif opens_message and self._has_description and self._is_other_person(text):
            self._description = _Description(OTHER_CHARACTER, True, keeps_prose=True)
        elif current.reason and not self._continues_description(sentence, text, opens_line):
            self._description = _Description()

    def _is_other_person(self, text: str) -> bool:
        name = find_described_name(text)
        return bool(name) and not is_same_name(name, self._cast.speaker)

    def _continues_description(self, sentence: str, text: str, opens_line: bool) -> bool:
        if _THIRD_PERSON.match(text) or _FIRST_PERSON.match(text):
            return True
        if sentence.startswith(("#", "<")) and not sentence.startswith(("###", "</")):
            return False
        if LABEL.match(text):
            return self._description.reason != USER_TEXT
        if is_imperative(text) or (opens_line and find_described_name(text)):
            return False
        return self._description.is_whole_message or not text.endswith((".", "!", "?"))


def _lacks_named_subject(text: str) -> bool:
    """Return whether `text` opens with a pronoun, an attribute or a noun phrase."""
    return bool(
        _FIRST_PERSON.match(text)
        or _THIRD_PERSON.match(text)
        or re.match(r"(?:An? |\d|(?:Age|Gender|Job|Occupation|Appearance) ?[:=(])", text)
    )
