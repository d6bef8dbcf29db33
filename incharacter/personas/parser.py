"""Build a `Persona` from a list of facts, a text, a system prompt or a character card."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from incharacter.core import limits
from incharacter.core.dialogue import Claim, Omission, Persona, ProfileSentence
from incharacter.core.text import get_last_words, split_sentences
from incharacter.core.validation import require_list, require_text
from incharacter.personas.antecedents import Antecedents
from incharacter.personas.attributes import LABEL
from incharacter.personas.cards import CardField, is_card, read_card, read_object
from incharacter.personas.layout import Entry, read_entries
from incharacter.voice import build_claims, find_name, split_facts
from incharacter.voice.certainty import mentions_secret

type PersonaLike = Persona | str | Sequence[str] | Mapping[str, Any] | None

_CONTEXT_WORDS = 16
_CHARACTER_MACRO = re.compile(r"\{\{char\}\}|<(?:bot|char)>", re.I)
_USER_MACRO = re.compile(r"\{\{user\}\}|(?<=\S )<user>|<user>(?=[ :'])(?![^<>]*</user>)", re.I)
_COMMENT_MACRO = re.compile(r"\{\{(?://|comment:|hidden_key:|original)[^{}]*\}\}", re.I)
_OWN_SUBJECT = re.compile(r"(?:I|my|you|your|we|our)\b", re.I)
_BACK_REFERENCE = re.compile(r"(?:he|his|she|her|it|its|they|their)\b", re.I)
_UNIQUE_LABEL = re.compile(r"(name|age|job|occupation|profession) ?: ?(.*)", re.I)
_TRAIT_LIST = re.compile(r"[^.:!?{<\n]+")


def parse_persona(persona: PersonaLike, name: str | None = None) -> Persona:
    """Return `persona` as a `Persona`.

    Args:
        persona: A list of facts, one text in any notation, or a character card.
        name: The character's name. By default it is the one that `persona` states.
    """
    name = "" if name is None else " ".join(require_text(name, "name").split())
    if isinstance(persona, Persona):
        if persona.facts and not persona.sentences:  # built by a caller, from facts alone
            return parse_persona(persona.facts, name or persona.name)
        return replace(persona, name=name) if name else persona
    if isinstance(persona, Mapping) and is_card(persona):
        return _parse_card(persona, name)
    if isinstance(persona, str):
        return parse_text(require_text(persona, "persona"), name)
    items = require_list(() if persona is None else persona, "persona", limits.PERSONA_FACTS)
    return _parse_list(tuple(require_text(item, "a persona fact") for item in items), name)


@lru_cache(maxsize=256)  # a server receives the same persona with every request
def parse_text(text: str, name: str = "") -> Persona:
    """Return the persona that `text` describes. `name` overrides the name that it states."""
    if text.lstrip().startswith("{"):
        with suppress(json.JSONDecodeError, RecursionError):
            return parse_object(json.loads(text), name)
    return _build_persona(_read_texts([text], name), name)


def parse_object(value: Mapping[str, Any], name: str = "") -> Persona:
    """Return the persona that `value` describes: a card, or any other JSON object."""
    if is_card(value):
        return _parse_card(value, name)
    return _build_persona(_read_fields(read_object(value), name), name)


@lru_cache(maxsize=256)
def _parse_list(items: tuple[str, ...], name: str) -> Persona:
    return _build_persona(_read_texts(items, name), name, split_paragraphs=False)


def _read_texts(texts: Sequence[str], name: str) -> list[Entry]:
    """Return the entries of `texts`, with `name`, or the name that they state, for {{char}}."""
    entries = [entry for text in texts for entry in read_entries(_expand_macros(text, name), name)]
    if not name and (stated_name := find_name([e.text for e in entries if not e.omission_reason])):
        return _read_texts(texts, stated_name)
    return entries


def _parse_card(value: Mapping[str, Any], name: str) -> Persona:
    card = read_card(value)
    macro_name = card.nickname or card.name
    entries = [Entry(f"Name: {card.name}")]
    if card.nickname:
        entries.append(Entry(f"Nickname: {card.nickname}"))
    return _build_persona(entries + _read_fields(card.fields, macro_name), name or macro_name)


def _read_fields(fields: Iterable[CardField], name: str) -> list[Entry]:
    entries = []
    for field in fields:
        is_own = not field.is_lore or (name and name.split()[0] in field.heading)
        owner = "" if is_own else field.heading
        if field.omission_reason:
            entries.append(Entry(field.text, omission_reason=field.omission_reason))
        elif field.heading and _TRAIT_LIST.fullmatch(field.text) and name not in field.text:
            entries.append(Entry(f"{field.heading}: {field.text}", owner=owner))
        else:
            entries += (
                entry._replace(heading=entry.heading or field.heading, owner=entry.owner or owner)
                for entry in read_entries(_expand_macros(field.text, name), name)
            )
    return entries


def _expand_macros(text: str, name: str) -> str:
    text = _USER_MACRO.sub("the user", _COMMENT_MACRO.sub("", text))
    return _CHARACTER_MACRO.sub(lambda _: name or "the character", text)


def _build_persona(entries: Sequence[Entry], name: str, split_paragraphs: bool = True) -> Persona:
    """With `split_paragraphs`, a paragraph becomes several facts. A list's item stays one."""
    omissions = [Omission(e.text, e.omission_reason) for e in entries if e.omission_reason]
    fact_entries = []
    for entry in (entry for entry in entries if not entry.omission_reason):
        if "{{" in entry.text:  # a macro such as {{random}} has another value in each request
            sentences = split_sentences(entry.text)
            omissions += (Omission(s, "unresolved macro") for s in sentences if "{{" in s)
            entry = entry._replace(text=" ".join(s for s in sentences if "{{" not in s))
        if entry.text:
            fact_entries.append(entry)
    texts = [require_text(entry.text, "a persona fact") for entry in fact_entries]
    name = name or find_name(texts)
    sentences_by_key = dict.fromkeys(_split_entries(fact_entries, name))
    limits.require_at_most(
        len(sentences_by_key), limits.PERSONA_SENTENCES, "sentences in a persona"
    )
    facts = tuple(dict.fromkeys(split_facts("\n".join(texts), name) if split_paragraphs else texts))
    limits.require_at_most(len(facts), limits.PERSONA_FACTS, "facts in a persona")
    speech = "\n".join(entry.text for entry in fact_entries if entry.is_speech)
    claims = build_claims(facts, name, {fact for fact in facts if speech and fact in speech})
    claims = tuple(_mark_unspeakable_claims(claims, fact_entries, name))
    claims = tuple(_mark_secret_claims(claims, fact_entries))
    return Persona(facts, name, tuple(sentences_by_key), claims, tuple(omissions))


def _mark_unspeakable_claims(
    claims: Iterable[Claim], entries: Iterable[Entry], name: str
) -> Iterator[Claim]:
    """Yield `claims`, with `is_speakable` false for those that may describe another person."""
    foreign_sentences = {
        sentence
        for entry in entries
        if entry.owner
        for sentence in split_sentences(entry.text)
        if not (_OWN_SUBJECT.match(sentence) or (name and sentence.startswith(name.split()[0])))
    }
    first_values: dict[str, str] = {}
    for claim in claims:
        is_foreign = bool(foreign_sentences) and not foreign_sentences.isdisjoint(
            split_sentences(claim.fact)[:1]
        )
        # The character has one name, age and job, so a second value is somebody else's.
        if not is_foreign and (label := _UNIQUE_LABEL.match(claim.fact)):
            is_foreign = first_values.setdefault(label[1].lower(), label[2]) != label[2]
        yield claim._replace(is_speakable=False, is_certain=False) if is_foreign else claim


def _mark_secret_claims(claims: Iterable[Claim], entries: Iterable[Entry]) -> Iterator[Claim]:
    """Yield `claims`, with `is_certain` false for those under a heading or label like "Secrets"."""
    secret_sentences = {
        sentence
        for entry in entries
        for label in [LABEL.match(entry.text)]
        if mentions_secret(f"{entry.heading} {label[1] if label else ''}")
        for sentence in split_sentences(entry.text)
    }
    for claim in claims:
        is_secret = secret_sentences and not secret_sentences.isdisjoint(
            split_sentences(claim.fact)
        )
        yield claim._replace(is_certain=False) if is_secret else claim


def _split_entries(entries: Iterable[Entry], name: str) -> Iterator[ProfileSentence]:
    """Yield each sentence with the heading and the preceding words that it may refer to."""
    preceding, antecedents = "", Antecedents(name)
    for entry in entries:
        label = LABEL.match(entry.text)
        for index, sentence in enumerate(split_sentences(entry.text)):
            needs_preceding = _BACK_REFERENCE.match(sentence) or (
                index and not _OWN_SUBJECT.match(sentence)
            )
            context = preceding if needs_preceding else ""
            antecedent = antecedents.resolve_subject(sentence, opens_paragraph=not index)
            if antecedent not in f"{entry.heading} {context}":
                context = f"{antecedent}: {context}"
            if index and label and not context.startswith(label[1]):
                context = f"{label[1]}: {context}"
            if heading := get_last_words(entry.heading, _CONTEXT_WORDS):
                context = f"{heading}{':' * heading[-1].isalnum()} {context}"
            yield ProfileSentence(sentence, context.strip())
            preceding = get_last_words(f"{preceding if index else ''} {sentence}", _CONTEXT_WORDS)
