"""Annotate utterances with the triples of the persona facts that they restate."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from incharacter.core.text import is_question, normalize_text, split_sentences
from incharacter.tasks.builder.corpus import AnnotatedDialogue, Facts, Utterance
from incharacter.tasks.builder.triples import split_singular_words

type EncodeFunction = Callable[[Sequence[str]], np.ndarray]
"""Maps texts to unit vectors."""


def needs_annotation(dialogue: AnnotatedDialogue) -> bool:
    """Return whether `dialogue` has an unannotated turn whose speaker has a persona."""
    return any(turn.triples is None and dialogue.personas[turn.speaker] for turn in dialogue.turns)


def annotate_dialogue(
    dialogue: AnnotatedDialogue, encode: EncodeFunction | None, tau: float
) -> AnnotatedDialogue:
    """Return `dialogue` with the triples of matching facts on its unannotated turns.

    A fact matches by substring or, if `encode` is set, by a cosine similarity of at least `tau`.
    """
    turns = [
        _annotate_utterance(turn, facts, encode, tau)
        if turn.triples is None and (facts := dialogue.personas[turn.speaker])
        else turn
        for turn in dialogue.turns
    ]
    return replace(dialogue, turns=tuple(turns))


def _annotate_utterance(
    turn: Utterance, facts: Facts, encode: EncodeFunction | None, tau: float
) -> Utterance:
    # "Do you have a dog?" says nothing about the speaker's dog.
    statements = [sentence for sentence in split_sentences(turn.text) if not is_question(sentence)]
    similarities = np.full(len(facts), -np.inf)
    if encode and statements:
        vectors = encode(
            [normalize_text(text) for text in (*(fact.text for fact in facts), *statements)]
        )
        similarities = (vectors[: len(facts)] @ vectors[len(facts) :].T).max(axis=1)
    padded_words = f" {' '.join(split_singular_words(' '.join(statements)))} "
    triples = [
        triple
        for fact, similarity in zip(facts, similarities, strict=True)
        if (triple := fact.triple)
        and (similarity >= tau or ((entity := triple.entity) and f" {entity} " in padded_words))
    ]
    return replace(turn, triples=tuple(dict.fromkeys(triples)))
