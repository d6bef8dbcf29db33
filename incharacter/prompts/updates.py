"""Apply a request's added and retired facts to its persona and its history."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from incharacter.core.dialogue import Omission, Persona, ProfileSentence, Turn
from incharacter.core.text import normalize_text, split_sentences
from incharacter.personas.parser import parse_persona
from incharacter.prompts.names import find_described_name, is_same_name

RETIRED = "a retired fact"
UNMATCHED = "a retired fact that matches no sentence of the persona or of an earlier reply"
_CONTEXT_WORDS = 16


def add_facts(persona: Persona, facts: Sequence[str]) -> Persona:
    """Return `persona` with `facts` appended."""
    return merge_personas(persona, parse_persona(facts, persona.name))


def merge_personas(persona: Persona, added: Persona) -> Persona:
    """Return `persona` with the facts of `added` appended, and with its name if it has none."""
    return Persona(
        tuple(dict.fromkeys(persona.facts + added.facts)),
        persona.name or added.name,
        tuple(dict.fromkeys(persona.sentences + added.sentences)),
        tuple(dict.fromkeys(persona.claims + added.claims)),
        persona.omissions + added.omissions,
    )


def retire_facts(
    persona: Persona, history: Sequence[Turn], facts: Sequence[str]
) -> tuple[Persona, tuple[Turn, ...]]:
    """Return `persona` and `history` without the sentences of `facts`.

    A sentence that matches nothing is an omission and not an error, since the turn that stated it
    may have left the request's context window.
    """
    retired = {_build_key(text): text for fact in facts for text in split_sentences(fact)}
    retired.pop("", None)
    matched_keys: set[str] = set()

    def remove_sentences(text: str) -> str:
        sentences = split_sentences(text)
        keys = list(map(_build_key, sentences))
        if retired.keys().isdisjoint(keys):
            return text
        matched_keys.update(keys)
        return " ".join(s for s, key in zip(sentences, keys, strict=True) if key not in retired)

    turns = tuple(
        replace(turn, text=remove_sentences(turn.text)) if turn.speaker == "bot" else turn
        for turn in history
    )
    remainders = {fact: remove_sentences(fact) for fact in persona.facts}
    persona = Persona(
        tuple(filter(None, remainders.values())),
        persona.name,
        tuple(_filter_sentences(persona, retired)),
        tuple(claim for claim in persona.claims if remainders.get(claim.fact) == claim.fact),
        persona.omissions
        + tuple(
            Omission(s, RETIRED if k in matched_keys else UNMATCHED) for k, s in retired.items()
        ),
    )
    return persona, turns


def _build_key(sentence: str) -> str:
    """Return `sentence` without case, spacing, emphasis, quotes and final punctuation."""
    return "".join(normalize_text(sentence).casefold().split()).lstrip('"*').rstrip('.!?…,;"*')


def _filter_sentences(persona: Persona, retired_keys: Collection[str]) -> Iterator[ProfileSentence]:
    """Yield the sentences that are not retired, without retired words in their context."""
    recent: deque[tuple[list[str], str]] = deque(maxlen=_CONTEXT_WORDS)
    for sentence in persona.sentences:
        if _build_key(sentence.text) in retired_keys:
            name = find_described_name(sentence.text)
            label = f"{name}:" if name and not is_same_name(name, persona.name) else ""
            recent.append((sentence.text.split()[-_CONTEXT_WORDS:], label))
            continue
        context = f" {sentence.context} "
        for words, label in recent if sentence.context else ():
            # A context may hold only the end of the sentence.
            suffixes = (f" {' '.join(words[start:])} " for start in range(len(words)))
            if suffix := next((suffix for suffix in suffixes if suffix in context), ""):
                context = context.replace(suffix, f" {label} ", 1)
        yield sentence._replace(context=" ".join(context.split()))
