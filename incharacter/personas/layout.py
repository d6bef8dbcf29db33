"""Read a persona's text by its structure: sections, lists, attributes and speaker labels.

Nothing is omitted for its grammar. Only example dialogue, the user's lines and metadata are.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from incharacter.core.text import split_sentences, split_words
from incharacter.personas.attributes import LABEL, split_attributes
from incharacter.personas.lines import COLON_LEVEL, TAG_LEVEL, Line, parse_lines
from incharacter.voice import find_name
from incharacter.voice.grammar import build_word_set, is_content_word
from incharacter.voice.subject import NAME, RELATIVES

EXAMPLE_DIALOGUE, USER_TEXT, METADATA = "example dialogue", "the user's text", "metadata"
EMPTY_HEADING = "a heading with no text of its own"
_USER = r"(?:the )?(?:user|partner|visitor|player|human)"
_USER_LABEL = re.compile(rf"{_USER} ?:", re.I)
USER_SECTION = re.compile(
    rf"(?:about )?{_USER}|(?:{_USER}(?:'?s)?|their) "
    r"(?:persona|profile|info|information|details|description|background)",
    re.I,
)
_EXAMPLE_SECTION = re.compile(
    r"(?!for )(?:\w+ ){0,2}examples?|(?:example|sample)s?(?: (?:of )?"
    r"(?:dialog(?:ue)?|conversation|chat|message|response|repl(?:y|ie)|exchange)s?| \d+)",
    re.I,
)
_METADATA_LABEL = re.compile(r"tags?|genres?|creator(?:'?s)? notes?", re.I)
_OWN_PERSONA_LABEL = re.compile(r"(?:your )?persona", re.I)
_BOT_LABELS = {"assistant", "ai", "bot", "char", "a", "answer"}
_QUESTION_LABELS = {"q", "question"}
_TITLE = re.compile(r"(?!I\b)(?:[\w']+ ){0,2}(?:persona|facts?|character|profile|about me)", re.I)
_SUBJECT = re.compile(r"\b(?:I|my|you|your|he|she)\b", re.I)
_STATEMENT_START = re.compile(r"(?:I|you|she|he|we)['’ ]", re.I)
_SUBJECT_ATTRIBUTE = re.compile(r"(?:character|name): ?(.+)", re.I)
_POSSESSIVE_LABEL = re.compile(r"([A-Z][\w -]*)'s ")
_ADDRESS = re.compile(r"Your? ")
_INTRODUCTION = re.compile(rf"(?:You(?: are|'re)|Your name is) {NAME}")
_DESCRIPTION = re.compile(
    rf"(?:You(?: are an?|'re an?| are \d+| live| work| have (?:an?|two|three|no))"
    rf"|({NAME}) (?:is an?|is \d+|lives|works|has (?:an?|two|three|no)))\b"
)
_ORGANIZATION_WORDS = build_word_set(
    "company business organisation organization employer store shop restaurant hotel clinic "
    "office product products"
)
_ORGANIZATION_HEADING = re.compile(
    r"(?:about )?(?:(?:the|our|your) )?(\w+)(?: (?:info|information|details|profile|facts))?", re.I
)
_ATTRIBUTE_LABELS = build_word_set(
    "name character persona nickname age gender sex species race class role job occupation "
    "profession personality traits mind appearance looks body height weight hair eyes clothes "
    "outfit likes loves dislikes hates hobby hobbies pets skills background backstory description "
    "home hometown location city nationality scenario setting speech tone goal goals tags genre"
)
_MAX_FRAGMENT_WORDS, _MAX_TITLE_WORDS = 6, 4


class Entry(NamedTuple):
    """A paragraph, list item or attribute of a persona."""

    text: str
    heading: str = ""
    """What the text stands under: a heading, a question, or the subject of an attribute list."""
    is_speech: bool = False
    """Whether the character says the text, as in an interview."""
    omission_reason: str = ""
    """Why the text is not a fact. Empty for a fact."""
    owner: str = ""
    """The other person that the text's section or attribute list describes, if any."""


class _Section(NamedTuple):
    heading: str = ""
    level: int = 0
    omission_reason: str = ""
    owner: str = ""
    depth: int = 0
    start_index: int = -1
    is_list_item: bool = False
    """Whether the heading is nested in a list, and so may name any person or thing."""
    is_element: bool = False
    """Whether the section has a closing tag, so that no heading inside it ends it."""


def read_entries(text: str, name: str = "") -> list[Entry]:
    """Return the entries of the persona `text`, which describes the character `name`."""
    lines = parse_lines(text)
    start_indices = _match_tags(lines)
    element_indices = set(start_indices.values())
    # Where one heading is the character's name, those of its level may name other characters.
    name_levels = {
        line.level
        for line in lines
        if line.kind == "heading" and 1 < line.level < TAG_LEVEL and _is_name(line.text, name)
    }
    # A card's name may be a title, and its "Name:" line is then still the character's.
    states_name = bool(name) and _is_name(find_name([line.text for line in lines]), name)
    entries: list[Entry] = []
    sections = [_Section()]
    previous, question, list_subject, block_owner = Line("blank"), "", "", ""
    follows_blank = False
    for index, line in enumerate(lines):
        if line.kind == "blank":
            follows_blank = True
            continue
        is_first = previous.kind == "blank"
        later_lines = (later for later in lines[index + 1 : index + 4] if later.kind != "blank")
        following = next(later_lines, Line("blank"))
        if is_first and line.kind == "text" and _TITLE.fullmatch(line.text):
            line = Line("heading", line.text, COLON_LEVEL)
        while _ends_section(sections[-1], previous, line, follows_blank, name):
            sections.pop()
        if line.kind == "section_end":
            while sections[-1].start_index >= start_indices.get(index, index):
                sections.pop()
            question = list_subject = block_owner = ""
        elif line.kind == "heading":
            _close_sections(sections, line)
            question = list_subject = block_owner = ""
            entries += _open_section(sections, line, following, is_first, name)
            is_other = line.level in name_levels and not _is_name(line.text, name)
            sections[-1] = sections[-1]._replace(
                owner=line.text if is_other else sections[-1].owner,
                start_index=index,
                is_element=index in element_indices,
            )
        else:
            entry, question = _read_speaker_label(line, following, name, question, sections[-1])
            attributes = None if entry.is_speech else split_attributes(entry.text)
            # In W++, a brace on its own line follows the subject.
            if follows_blank and not (attributes and _SUBJECT_ATTRIBUTE.fullmatch(list_subject)):
                list_subject = ""
            if not (entry.omission_reason or entry.owner) and (
                states_name or attributes or block_owner
            ):
                block_owner = _update_owner(block_owner, (attributes or [entry.text])[0], name)
                entry = entry._replace(owner=block_owner)
            if entry.omission_reason or attributes is None:
                entries.append(_attach_heading(entry, line))
            else:
                if entry.text.startswith("[") or not list_subject:
                    list_subject = next(iter(attributes), "")
                entries += _read_attributes(entry, attributes, list_subject, name)
        previous, follows_blank = line, False
    return entries


def _match_tags(lines: list[Line]) -> dict[int, int]:
    """Map the index of each closing tag in `lines` to the index of its opening tag."""
    open_indices: defaultdict[str, list[int]] = defaultdict(list)
    start_indices = {}
    for index, line in enumerate(lines):
        if line.level == TAG_LEVEL and line.kind == "heading":
            open_indices[line.text].append(index)
        elif line.kind == "section_end" and open_indices[line.text]:
            start_indices[index] = open_indices[line.text].pop()
    return start_indices


def _is_name(text: str, name: str) -> bool:
    """Return whether `text` shares a word, other than a function word, with `name`."""
    return any(is_content_word(word) for word in set(split_words(text)) & set(split_words(name)))


def _is_bot_turn(text: str, name: str) -> bool:
    label = LABEL.match(text)
    return label is not None and (label[1].lower() in _BOT_LABELS or _is_name(label[1], name))


def _is_dialogue_turn(text: str, name: str) -> bool:
    return bool(_USER_LABEL.match(text)) or _is_bot_turn(text, name)


def _ends_section(
    section: _Section, previous: Line, line: Line, follows_blank: bool, name: str
) -> bool:
    """Return whether `line` lies outside `section`, although it is no heading of that level.

    A colon's section ends where its nested lines do or, if it has none, at a blank line.
    """
    is_example = section.omission_reason == EXAMPLE_DIALOGUE
    if is_example and section.heading == "START":  # it has no closing tag
        return line.text.startswith("[") and bool(LABEL.match(line.text[1:]))
    if 0 < section.level < TAG_LEVEL and follows_blank and previous.kind != "heading":
        return line.kind == "text" and _resumes_description(line.text, section, name)
    if section.level != COLON_LEVEL or line.depth > section.depth:
        return False
    if previous.depth > section.depth:
        return True
    if previous.kind == "heading" or (is_example and _is_dialogue_turn(line.text, name)):
        return False
    return follows_blank or (is_example and bool(_ADDRESS.match(line.text)))


def _resumes_description(text: str, section: _Section, name: str) -> bool:
    """Return whether the paragraph `text` describes the character, and not `section`'s topic."""
    if _INTRODUCTION.match(text):
        return True
    if not (section.omission_reason and (description := _DESCRIPTION.match(text))):
        return False
    subject = description[1]
    if subject and name:
        return _is_name(subject, name)
    is_named = subject and is_content_word(subject.lower())
    return not subject or bool(is_named and section.omission_reason == EXAMPLE_DIALOGUE)


def _close_sections(sections: list[_Section], line: Line) -> None:
    """Pop the sections that the heading `line` replaces. Tags and indented headings nest."""
    while line.level != TAG_LEVEL and sections[-1].level >= line.level:
        if sections[-1].is_element or (
            line.level == COLON_LEVEL and line.depth > sections[-1].depth
        ):
            break
        sections.pop()


def _open_section(
    sections: list[_Section], line: Line, following: Line, is_first: bool, name: str
) -> Iterator[Entry]:
    """Append the section of the heading `line`, and yield what the heading itself states."""
    *statements, heading = split_sentences(line.text) or [""]
    reason, owner = sections[-1].omission_reason, sections[-1].owner
    if statements:
        yield Entry(" ".join(statements), omission_reason=reason)
    is_tag = line.level == TAG_LEVEL
    has_content = following.kind in ("text", "item")
    has_subsection = following.kind == "heading" and (
        (following.level, following.depth) > (line.level, line.depth)
        or following.level == TAG_LEVEL
    )
    # "Partner" alone may be the character's.
    if USER_SECTION.fullmatch(heading) and heading.lower() != "partner":
        reason = reason or USER_TEXT
    elif _EXAMPLE_SECTION.fullmatch(heading) or (is_tag and heading.lower() == "start"):
        reason = reason or EXAMPLE_DIALOGUE
    is_title = (_TITLE.fullmatch(heading) and not is_tag) or (is_first and line.level == 1)
    is_own = is_title or heading.startswith("You are ") or _is_name(heading, name)
    if _names_organization(heading) or (
        _names_relative(heading) and (not is_own or "'s " in heading)
    ):
        owner = heading
    is_sentence = (
        len(heading.split()) > _MAX_TITLE_WORDS
        or _STATEMENT_START.match(heading)
        or (is_title and "," in heading)
    )
    is_lead_in = has_content and _is_bare_item(following.text, following)
    is_leaf = not (has_content or has_subsection or is_tag)
    if heading and ((is_sentence and not is_lead_in) or is_leaf):
        text = heading if heading[-1] in ".!?" else f"{heading}."
        yield Entry(text, omission_reason=sections[-1].omission_reason)
    elif heading and not is_sentence and (is_title or not (has_content or is_tag)):
        if heading != owner and not _TITLE.fullmatch(heading):
            yield Entry(heading, omission_reason=reason or EMPTY_HEADING)
        heading = "" if is_title else heading  # a document's title labels no list
    is_list_item = line.level == COLON_LEVEL and line.depth > sections[-1].depth and not is_own
    sections.append(
        _Section(heading, line.level, reason, owner, line.depth, is_list_item=is_list_item)
    )


def _read_speaker_label(
    line: Line, following: Line, name: str, question: str, section: _Section
) -> tuple[Entry, str]:
    """Return the entry for `line`, and the question that the next line may answer."""
    text = line.text
    entry = Entry(
        text, section.heading, omission_reason=section.omission_reason, owner=section.owner
    )
    if not (label := LABEL.match(text)) or "=" in label[0]:
        return entry, ""
    if section.is_list_item:
        entry = entry._replace(owner=section.owner or section.heading)
    speaker, rest = label[1].lower(), text[label.end() :]
    if _OWN_PERSONA_LABEL.fullmatch(speaker):
        return Entry(rest), ""
    if section.omission_reason:
        return entry, ""
    is_question = speaker in _QUESTION_LABELS or (speaker == "you" and rest.endswith("?"))
    is_value = not rest.endswith((".", "!", "?")) and not _SUBJECT.search(rest)
    # "Partner: Tom" and "Human: yes" are attributes, unless a reply follows.
    is_attribute = (
        is_value
        and speaker.isalpha()
        and speaker != "user"
        and not _is_bot_turn(following.text, name)
    )
    if is_question or (USER_SECTION.fullmatch(speaker) and not is_attribute):
        return entry._replace(omission_reason=USER_TEXT), rest
    if question and (speaker in _BOT_LABELS or _is_name(speaker, name) or not (name or is_value)):
        return Entry(rest, question, is_speech=True), ""
    if _METADATA_LABEL.fullmatch(speaker) and ";" not in rest:
        return entry._replace(omission_reason=METADATA), ""
    return entry, ""


def _update_owner(owner: str, text: str, name: str) -> str:
    """Return the other character that `text` and the lines after it describe, or else ""."""
    if name and (subject := _SUBJECT_ATTRIBUTE.fullmatch(text)):
        return "" if _is_name(subject[1], name) else subject[1]
    opening = text.partition(" ")[0].removesuffix("'s")
    return "" if _is_name(opening, name) or _ADDRESS.match(text) else owner


def _read_attributes(
    entry: Entry, attributes: list[str], list_subject: str, name: str
) -> Iterator[Entry]:
    owner = entry.owner
    for index, attribute in enumerate(attributes):
        label = LABEL.match(attribute)
        reason = METADATA if label and _METADATA_LABEL.fullmatch(label[1]) else ""
        heading = entry.heading if attribute == list_subject else list_subject
        yield _attach_owner(Entry(attribute, heading, omission_reason=reason, owner=owner))
        if label and not index and not owner:  # "[Bram's looks: tall; Age: 50]"
            possessor = _POSSESSIVE_LABEL.match(label[1])
            if _names_relative(label[1]):
                owner = label[1]
            elif possessor and name and not _is_name(possessor[1], name):
                owner = possessor[1]
            elif name and entry.text.startswith("[") and _is_other_name(label[1], name):
                owner = label[1]  # "[Bram: smith; Age: 50]"


def _is_other_name(label: str, name: str) -> bool:
    return (
        bool(re.fullmatch(NAME, label))
        and not _is_name(label, name)
        and _ATTRIBUTE_LABELS.isdisjoint(split_words(label))
    )


def _names_organization(heading: str) -> bool:
    match = _ORGANIZATION_HEADING.fullmatch(heading)
    return match is not None and match[1].lower() in _ORGANIZATION_WORDS


def _names_relative(heading: str) -> bool:
    return not RELATIVES.keys().isdisjoint(split_words(heading)[-3:])


def _attach_owner(entry: Entry) -> Entry:
    """Prefix an attribute with its `owner`, so that it is not read as the character's."""
    if entry.owner and LABEL.match(entry.text):
        heading = "" if entry.owner in entry.heading else entry.heading
        return entry._replace(text=f"{entry.owner}: {entry.text}", heading=heading)
    return entry


def _attach_heading(entry: Entry, line: Line) -> Entry:
    """Prefix a fragment with its heading, since "cats" states nothing without "Dislikes"."""
    if entry.is_speech:
        return entry
    if entry.heading and _is_bare_item(entry.text, line):
        is_owner_heading = entry.heading == entry.owner
        entry = entry._replace(text=f"{entry.heading}: {entry.text}", heading="")
        if is_owner_heading:
            return entry
    return _attach_owner(entry)


def _is_bare_item(text: str, line: Line) -> bool:
    return (line.kind == "item" or not text.endswith((".", "!", "?"))) and _is_fragment(text)


def _is_fragment(text: str) -> bool:
    return (
        len(text.split()) <= _MAX_FRAGMENT_WORDS
        and not LABEL.match(text)
        and not _SUBJECT.search(text)
    )
