"""Rewrite persona facts in the first person. An ambiguous sentence is left unchanged."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from incharacter.core.dialogue import Claim
from incharacter.core.text import normalize_text, split_sentences
from incharacter.voice.certainty import (
    is_certain_rewrite,
    is_plain_continuation,
    is_plain_statement,
)
from incharacter.voice.fragments import complete_fragment
from incharacter.voice.grammar import QUOTATION, is_imperative
from incharacter.voice.second_person import convert_second_person
from incharacter.voice.subject import Line, find_introduced_name, find_subject, strip_title
from incharacter.voice.third_person import convert_third_person

_MAX_REWRITE_LENGTH = 600  # characters; a longer sentence is not rewritten
_LABEL = re.compile(r"(?!(?:I|My|You|Your)\b)(?:[\w-]+ ){0,2}[\w-]+: |[^:]+: [^:]+: ")
_NAME_SEARCH_SENTENCES = 40
_OWN_CLAUSE = re.compile(r"(?:\b[a-z]+,? |^\w+,? )I\b")
_OWN_OPENING = re.compile(r"(?:I|My)\b")
# An "I" after a capitalised word is a numeral, as in "World War I". A "My" there is in a title.
_FIRST_PERSON = re.compile(
    r"\b(?:my|me|myself|we|our)\b|(?:^|: )(?:My|We|Our)\b|(?:^|\b[a-z]+,? |^\w+,? )I\b"
)
_SECOND_PERSON = re.compile(r"\byou(?:rs?|rself)?\b", re.I)
_ADDRESSED = re.compile(r"You are |You're |Your name |I want you to ")
_OBLIGATION = re.compile(r"I(?:'ll| (?:must|should|shall|will|am to))\b")
_JOINT_SUBJECT = re.compile(r"^I and (my \w+|[A-Z]\w+)(?= (?:are|were|have|[a-z]+ [a-z]+\b))")
_DEPENDENT_OPENING = re.compile(
    r"(?:And|But|Or|So|Because|That|This|These|Those|Both|One|Which)\b"
    r"|(?:(?!(?:[Mm]y|[Aa]n?|[Tt]he|and|but|because|when|if) )[\w']+,? ){0,5}"
    r"(?i:he|him|his|she|her|its|it(?! when| if)|they|them|their|there(?! is| are|'s))\b"
)


def find_name(facts: Sequence[str]) -> str:
    """Return the character's name, if the first sentences of `facts` state it, or else ""."""
    sentences = (text for fact in facts for text in _normalize_sentences(fact))
    texts = [text for text in islice(sentences, _NAME_SEARCH_SENTENCES) if _is_rewritable(text)]
    return find_introduced_name(texts, bool(texts) and _is_first_person(texts))


def build_claims(
    facts: Sequence[str], name: str = "", quoted_facts: Collection[str] = ()
) -> tuple[Claim, ...]:
    """Return a claim for each sentence of `facts`. A dependent sentence joins the previous one.

    Args:
        facts: The persona's facts, in any grammatical person.
        name: The character's name, if it is known.
        quoted_facts: The facts that are the character's own words, and so are not rewritten.
    """
    described = [fact for fact in facts if fact not in quoted_facts]
    sentence_groups = [_normalize_sentences(fact) for fact in described]
    lines = [Line(text, not index) for texts in sentence_groups for index, text in enumerate(texts)]
    sources = [fact for fact, texts in zip(described, sentence_groups, strict=True) for _ in texts]
    rewritten_texts, subject = _convert_to_first_person(lines, name)
    is_own_voice = bool(lines) and _is_first_person([line.text for line in lines])
    is_third_person = not is_own_voice and not any(
        line.text.startswith(("You ", "You'", "Your ")) for line in lines
    )

    def is_certain_sentence(index: int, opens_claim: bool) -> bool:
        source, text = lines[index].text, rewritten_texts[index]
        if source != text:
            previous_text = rewritten_texts[index - 1] if index else ""
            return is_certain_rewrite(source, text, subject or name, previous_text)
        if opens_claim:
            return is_plain_statement(text, is_own_voice)
        return is_plain_continuation(text, is_third_person)

    claims = []
    for run in _group_dependent_sentences(lines, rewritten_texts):
        text = " ".join(rewritten_texts[run])
        is_speakable = _is_speakable(text, name, is_own_voice)
        is_certain = is_speakable and all(
            is_certain_sentence(index, index == run.start) for index in range(run.start, run.stop)
        )
        claims.append(Claim(text, sources[run.start], is_speakable, is_certain))
    if subject and not any(claim.text.startswith("My name is ") for claim in claims):
        mentions = (f for f, line in zip(sources, lines, strict=True) if subject in line.text)
        if source := next(mentions, None):
            claims.insert(0, Claim(f"My name is {strip_title(subject)}.", source))
    return (*claims, *(_build_quoted_claim(fact) for fact in facts if fact in quoted_facts))


def _build_quoted_claim(fact: str) -> Claim:
    """Return the claim for the answer `fact`, which is speakable only in the first person."""
    text = normalize_text(fact)
    is_speakable = _is_first_person([text])
    return Claim(text, fact, is_speakable, is_speakable and is_plain_statement(text, True))


def _is_speakable(claim: str, name: str, is_own_voice: bool) -> bool:
    """Return whether `claim` is in the bot's voice. `is_own_voice` says that its author's is."""
    # Another person's attribute, an appositive ("I, 34, live"), or a bare name ("I.").
    if claim.count(": ") > 1 or claim.startswith("I, ") or claim == "I.":
        return False
    if _OWN_OPENING.match(claim):
        return is_own_voice or not _OBLIGATION.match(claim)
    if _LABEL.match(claim) or is_imperative(claim):
        return False
    if _OWN_CLAUSE.search(QUOTATION.sub("", claim)):
        return True
    return is_own_voice and not (_ADDRESSED.match(claim) or (name and claim.startswith(name)))


def split_facts(text: str, name: str = "") -> list[str]:
    """Split `text`, which describes `name`, into sentences, each with its dependent ones."""
    sentence_groups = [split_sentences(line) for line in text.splitlines()]
    original_sentences = [sentence for texts in sentence_groups for sentence in texts]
    lines = [
        Line(normalize_text(part), not index)
        for texts in sentence_groups
        for index, part in enumerate(texts)
    ]
    return [
        " ".join(original_sentences[run])
        for run in _group_dependent_sentences(lines, _convert_to_first_person(lines, name)[0])
    ]


@lru_cache(maxsize=32_768)
def _normalize_sentences(fact: str) -> tuple[str, ...]:
    return tuple(
        normalize_text(part)
        for line in fact.splitlines()
        for part in split_sentences(normalize_text(line))
    )


def _is_rewritable(text: str) -> bool:
    return len(text) <= _MAX_REWRITE_LENGTH


def _group_dependent_sentences(
    lines: Sequence[Line], rewritten_texts: Sequence[str]
) -> Iterator[slice]:
    starts = [
        i
        for i, line in enumerate(lines)
        if line.opens_fact or not _DEPENDENT_OPENING.match(rewritten_texts[i])
    ]
    return map(slice, starts, [*starts[1:], len(lines)], strict=False)


def _convert_to_first_person(lines: Sequence[Line], name: str) -> tuple[list[str], str]:
    """Return `lines` in the first person, and the name of a third-person persona's subject."""
    rewritable_lines = {}
    is_labelled = False
    for index, line in enumerate(lines):
        if line.opens_fact:  # after "Petra: Her friend.", any "she" may be Petra
            is_labelled = (
                bool(_LABEL.match(line.text)) and complete_fragment(line.text) == line.text
            )
        if _is_rewritable(line.text) and not is_labelled:
            rewritable_lines[index] = line
    rewritten, name = _rewrite_lines(list(rewritable_lines.values()), name)
    rewritten_by_index = dict(zip(rewritable_lines, rewritten, strict=True))
    return [rewritten_by_index.get(index, line.text) for index, line in enumerate(lines)], name


def _rewrite_lines(lines: Sequence[Line], name: str) -> tuple[list[str], str]:
    """Detect one grammatical person for all `lines`, and convert from it to the first person."""
    if _is_first_person([line.text for line in lines]):
        return [
            _complete_in_first_person(line.text) if line.opens_fact else line.text for line in lines
        ], ""
    completed = [line._replace(text=complete_fragment(line.text)) for line in lines]
    name, pronouns = find_subject(completed, name)
    texts = [line.text for line in completed]
    # A note such as "Age: 34" has no grammatical person, so the detection ignores it.
    complete_mask = [text == line.text for text, line in zip(texts, lines, strict=True)]
    addressed_mask = [
        is_complete and bool(_SECOND_PERSON.search(QUOTATION.sub("", text)))
        for text, is_complete in zip(texts, complete_mask, strict=True)
    ]
    described = any(text.startswith(name) for text in texts if name) or any(
        text.startswith(("She ", "He ", "She's ", "He's ")) for text in texts
    )
    # In "She is your friend", "you" is the partner, however many such sentences there are.
    has_repeated_name = sum(name in text for text in texts) > 1
    subjects = {"she", "he", "her", "his", *(name.lower().split() if has_repeated_name else ())}
    addressed_count = sum(
        is_addressed and re.split(r"\W", text.lower())[0] not in subjects
        for text, is_addressed in zip(texts, addressed_mask, strict=True)
    )
    opening = next(
        (text for text, is_complete in zip(texts, complete_mask, strict=True) if is_complete),
        "",
    )
    if opening.startswith(("You ", "You'", "Your ")) or (
        any(addressed_mask) and (not described or 2 * addressed_count > sum(complete_mask))
    ):
        rewritten_texts = [
            convert_second_person(text) if is_addressed and not text.endswith("?") else text
            for text, is_addressed in zip(texts, addressed_mask, strict=True)
        ]
        return [_reorder_joint_subject(text) for text in rewritten_texts], ""
    rewritten_texts = [
        convert_third_person(text, name, p) for text, p in zip(texts, pronouns, strict=True)
    ]
    return [_reorder_joint_subject(text) for text in rewritten_texts], name


def _is_first_person(texts: Sequence[str]) -> bool:
    """Return whether `texts` use the first person. After "You are", "I" is the prompt's author."""
    if texts and _ADDRESSED.match(texts[0]):
        return False
    if texts and texts[0].startswith("You "):  # an instruction may quote the bot's "I"
        texts = [text for text in texts if not is_imperative(text)]
    return any(
        _OWN_OPENING.match(text) or _FIRST_PERSON.search(QUOTATION.sub("", text)) for text in texts
    )


def _complete_in_first_person(text: str) -> str:
    if _OWN_OPENING.match(text) or (completed_text := complete_fragment(text)) == text:
        return text
    # "Lives with her sister"
    return convert_third_person(
        completed_text, "", find_subject([Line(completed_text, True)]).pronouns[0]
    )


def _reorder_joint_subject(text: str) -> str:
    return _JOINT_SUBJECT.sub(lambda joint: f"{joint[1][0].upper()}{joint[1][1:]} and I", text)
