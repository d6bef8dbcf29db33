"""The builder's input: sentences with their triples, personas and dialogues."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from incharacter.core.text import split_sentences, split_words
from incharacter.tasks.builder.rules import label_triple_sets
from incharacter.tasks.builder.triples import Triple, to_template

_MAX_FACT_WORDS = 16


@dataclass(frozen=True)
class AnnotatedSentence:
    """A sentence with one of its triples, or None if it has no triple."""

    text: str
    triple: Triple | None
    is_fact: bool | None = None
    """True for a persona sentence, False for an utterance, None if the file does not specify it."""


type Facts = tuple[AnnotatedSentence, ...]


@dataclass(frozen=True)
class Utterance:
    """One turn of a dialogue, with the triples that it states."""

    text: str
    speaker: int
    """The index of the speaker's persona in the dialogue."""
    triples: tuple[Triple, ...] | None
    """None until it is annotated."""


@dataclass(frozen=True)
class AnnotatedDialogue:
    """The personas of two speakers, and their turns."""

    personas: tuple[Facts, Facts]
    turns: tuple[Utterance, ...]


@dataclass
class AnnotatedCorpus:
    """The sentences, personas and dialogues of all input files."""

    sentences: list[AnnotatedSentence] = field(default_factory=list)
    personas: list[tuple[Triple, ...]] = field(default_factory=list)
    dialogues: list[AnnotatedDialogue] = field(default_factory=list)
    rows_without_triples: int = 0

    def add_persona(self, facts: Facts) -> None:
        """Add `facts` as a persona. Facts with no triple are dropped: they may contradict any."""
        self.sentences += [fact for fact in facts if fact.triple]
        self.personas.append(tuple(fact.triple for fact in facts if fact.triple))

    def collect_sentences(self) -> list[AnnotatedSentence]:
        """Return `sentences` and the annotated utterances.

        Utterances whose speaker has no known persona are excluded: they may state any triple.
        """
        utterances = [
            AnnotatedSentence(turn.text, triple, is_fact=False)
            for dialogue in self.dialogues
            for turn in dialogue.turns
            if turn.triples is not None
            for triple in turn.triples or [None]
        ]
        return self.sentences + utterances


class SentencePool:
    """The distinct items of `sentences`, in an order that is independent of the input order."""

    def __init__(self, sentences: Iterable[AnnotatedSentence]) -> None:
        self._triples: dict[str, set[Triple]] = defaultdict(set)
        fact_flags: dict[str, set[bool | None]] = defaultdict(set)
        for sentence in sentences:
            self._triples[sentence.text].update([sentence.triple] if sentence.triple else [])
            fact_flags[sentence.text].add(sentence.is_fact)
        self.unlabelled = [
            AnnotatedSentence(text, None, False)
            for text in sorted(fact_flags)
            if not self._triples[text]
        ]
        self.labelled = [
            AnnotatedSentence(text, triple, _is_fact(text, fact_flags[text]))
            for text, triple in _drop_numeric_variants(self._triples)
        ]

    def get_triples(self, text: str) -> Iterable[Triple]:
        """Return the triples of the sentence `text`."""
        return self._triples.get(text, ())

    def label_texts(self, first: str, second: str) -> str:
        """Return the NLI label of the sentences `first` and `second`, from all their triples."""
        return label_triple_sets(self.get_triples(first), self.get_triples(second))


def _is_fact(text: str, fact_flags: set[bool | None]) -> bool:
    """Return whether `text` is a persona fact, by heuristic if `fact_flags` has only None."""
    if fact_flags != {None}:
        return True in fact_flags
    words = split_words(text)
    is_short_statement = (
        len(split_sentences(text)) == 1 and "?" not in text and len(words) <= _MAX_FACT_WORDS
    )
    return is_short_statement and bool(words) and words[0].split("'")[0] in ("i", "my")


def _drop_numeric_variants(triples: dict[str, set[Triple]]) -> list[tuple[str, Triple]]:
    """Among sentences that differ only in a number, keep the one with the lowest number.

    Dialogue NLI repeats each such sentence with ten other numbers, which would dominate the pool.
    """
    lowest_by_key: dict[tuple[str, str, str, str], tuple[str, Triple]] = {}
    labelled = [(text, triple) for text, text_triples in triples.items() for triple in text_triples]
    for text, triple in sorted(labelled, key=lambda item: (item[1].count or 0, item)):
        tail = f"# {triple.entity}" if triple.count else triple.tail
        lowest_by_key.setdefault(
            (to_template(text), triple.head, triple.relation, tail), (text, triple)
        )
    return sorted(lowest_by_key.values())
