"""Build the pairs that teach an NLI model what a contradiction in a dialogue is, and is not."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import faiss
import numpy as np

from incharacter.core.dialogue import Dialogue, get_last_message
from incharacter.core.text import split_sentences
from incharacter.inference.encoder import Encoder
from incharacter.nli.evasions import EVASIONS
from incharacter.nli.pairing import PairSelector
from incharacter.nli.statements import Statement
from incharacter.tasks.examples import LabelledPair
from incharacter.tasks.pairs import CONSISTENT
from incharacter.training.checker_examples import (
    INPUT_FORMAT,
    PACKAGED_REPEAT_COUNT,
    CheckerExample,
    RenderedPair,
    read_packaged_dialogues,
    read_packaged_pairs,
    replace_name,
)
from incharacter.training.safety_pairs import build_safety_pairs

_CONTEXT_FRACTION, _UPDATE_FRACTION, _EVASION_FRACTION = 0.7, 0.1, 0.05
_REVERSED_FRACTION, _DECOY_FRACTION = 0.3, 0.5
_NAMED_WEIGHT = 1.5  # long prompts, which have names, are scarcer than chat
_MINING_NEIGHBOUR_COUNT = 12
_SAFETY_DIVISOR = 10
_NUMBER = re.compile(r"\d+")


class _Passage(NamedTuple):
    """A passage of a bot turn, with the premises that precede it."""

    statement: Statement
    premises: Sequence[Statement]
    name: str
    stated_facts: str


class PairBuilder:
    """Builds pairs from `dialogues`, which count as consistent, and from the packaged data."""

    def __init__(self, dialogues: Sequence[Dialogue], encoder: Encoder, seed: int) -> None:
        self._encoder, self._rng = encoder, random.Random(seed)
        self._vectors: dict[str, np.ndarray] = {}
        self._packaged_pairs, self._packaged_weights = zip(*read_packaged_pairs(), strict=True)
        sides = [*dialogues, *(d.swap_speakers() for d in dialogues if not d.named_roles)]
        self._passages = list(_iter_passages([*sides, *read_packaged_dialogues()]))
        names = {pair.name for pair in self._packaged_pairs}
        self._names = sorted(name for name in names if name.isalpha())
        self._embed(s for p in self._passages for s in (p.statement, *p.premises))

    def build_labelled(
        self, pairs: Sequence[LabelledPair], limit: int | None
    ) -> list[RenderedPair]:
        """Return labelled pairs, among them variants of `pairs`.

        Of a `limit`, the packaged pairs get up to half, the safety pairs a tenth, and
        contradictions a third of the rest.
        """
        packaged_pairs: Sequence[LabelledPair] = self._packaged_pairs * PACKAGED_REPEAT_COUNT
        if limit is not None and limit // 2 < len(packaged_pairs):
            packaged_pairs = self._sample(self._packaged_pairs, self._packaged_weights, limit // 2)
        packaged = self._convert_pairs(packaged_pairs)
        packaged += self._iter_evasions(packaged)
        others = [*self._iter_natural(), *self._iter_variants(self._convert_pairs(pairs))]
        safety_pairs = build_safety_pairs(self._packaged_pairs, self._rng)
        if limit is not None:
            count = min(limit // _SAFETY_DIVISOR, len(safety_pairs))
            safety_pairs = self._rng.sample(safety_pairs, count)
            count = max(limit - len(packaged) - len(safety_pairs), 0)
            contradictions = [e for e in others if e.label == "contradiction"]
            contradictions = self._sample(contradictions, [1.0] * len(contradictions), count // 3)
            consistent = [e for e in others if e.label != "contradiction"]
            weights = [_NAMED_WEIGHT if example.name else 1.0 for example in consistent]
            others = contradictions + self._sample(consistent, weights, count - len(contradictions))
        return self._render_examples(self._add_updates(packaged + others)) + safety_pairs

    def build_unlabelled(self, pairs: Sequence[LabelledPair]) -> list[RenderedPair]:
        """Return `pairs` and mined pairs, of which many contradict, for a teacher to label."""
        examples = [example._replace(label=None) for example in self._convert_pairs(pairs)]
        examples += self._iter_crossed()
        examples += self._iter_altered_numbers()
        return self._render_examples(examples)

    def _sample[T](self, items: Sequence[T], weights: Sequence[float], count: int) -> list[T]:
        """Return at most `count` of `items`, drawn without replacement under `weights`."""
        keys = [self._rng.expovariate(weight) for weight in weights]
        return [items[index] for index in np.argsort(keys)[:count].tolist()]

    def _render_examples(self, examples: Iterable[CheckerExample]) -> list[RenderedPair]:
        return [example.render(self._names, self._rng) for example in examples]

    def _convert_pairs(self, pairs: Sequence[LabelledPair]) -> list[CheckerExample]:
        """A statement without context borrows a similar passage's, as every real one has some."""
        examples = [CheckerExample.from_pair(pair, self._rng) for pair in pairs]
        bare = [s for e in examples for s in e[:2] if not (s.message or s.context or s.is_profile)]
        passages = [passage.statement for passage in self._passages]
        donors = dict(zip(bare, self._sample_neighbours(bare, passages, 8), strict=True))

        def add_context(statement: Statement) -> Statement:
            if statement not in donors or self._rng.random() > _CONTEXT_FRACTION:
                return statement
            donor = passages[donors[statement]]
            return statement._replace(message=donor.message, context=donor.context)

        return [
            e._replace(premise=add_context(e.premise), hypothesis=add_context(e.hypothesis))
            for e in examples
        ]

    def _iter_natural(self) -> Iterator[CheckerExample]:
        """Pair each passage with its nearest premises: similar wording is seldom contradiction."""
        for statement, premises, name, stated_facts in self._passages:
            if stated_facts and self._rng.random() < 0.3:
                fact = Statement(split_sentences(stated_facts)[0], is_profile=True)
                yield CheckerExample(fact, statement, "entailment", name)
            if premises:
                order = np.argsort(-self._embed(premises) @ self._embed([statement])[0]).tolist()
                # Long prompts are the scarcer data, and each of their passages has more pairs.
                indices = [*order[: 4 if name else 1], self._rng.choice(order[:8])]
                for index in dict.fromkeys([*indices, *([0] if name else [])]):
                    yield CheckerExample(premises[index], statement, CONSISTENT, name)

    def _iter_variants(self, examples: Sequence[CheckerExample]) -> Iterator[CheckerExample]:
        """Add reversed pairs, and consistent ones in the contradictions' style."""
        rng = self._rng
        self._embed(s for example in examples for s in example[:2])
        for example in examples:
            yield example
            if example.label != "contradiction":
                continue
            if not example.premise.is_profile and rng.random() < _REVERSED_FRACTION:
                yield example._replace(premise=example.hypothesis, hypothesis=example.premise)
            decoys = [other.premise for other in rng.choices(examples, k=6)]
            decoys = [decoy for decoy in decoys if decoy.text != example.premise.text]
            if decoys and rng.random() < _DECOY_FRACTION:
                nearest = (self._embed(decoys) @ self._embed([example.hypothesis])[0]).argmax()
                yield example._replace(premise=decoys[nearest], label=CONSISTENT)

    def _iter_evasions(self, examples: Sequence[CheckerExample]) -> Iterator[CheckerExample]:
        """A turn that states nothing contradicts nothing, whatever its question presupposes."""
        for example in list(examples):
            if example.hypothesis.message and self._rng.random() < _EVASION_FRACTION:
                evasion = Statement(self._rng.choice(EVASIONS), example.hypothesis.message)
                yield example._replace(hypothesis=evasion, label=CONSISTENT)
                reply = example.premise._replace(is_profile=False, update=None)
                yield CheckerExample(evasion, reply, CONSISTENT, example.name)

    def _add_updates(self, examples: Sequence[CheckerExample]) -> Iterator[CheckerExample]:
        """A later statement that is unrelated, or that repeats the hypothesis, changes no label."""
        for example in examples:
            if not example.premise.update and self._rng.random() < _UPDATE_FRACTION:
                other = self._rng.choice([example, *self._rng.choices(examples, k=3)])
                is_profile = other is not example and other.premise.is_profile
                update = Statement(other.premise.text) if is_profile else other.hypothesis
                example = example._replace(premise=example.premise._replace(update=update))
            yield example

    def _iter_crossed(self) -> Iterator[CheckerExample]:
        """Pair each passage with a similar fact, and a similar passage, of another character."""
        passages = [(p.statement, p.name) for p in self._passages]
        passages += ((e.hypothesis, e.name) for e in self._convert_pairs(self._packaged_pairs))
        facts = {s: p.name for p in self._passages for s in p.premises if s.is_profile}
        named = [passage for passage in passages if passage[1]]
        for hypotheses, pool in (
            (passages + named, list(facts.items())),
            (self._rng.sample(passages, len(passages) // 2), passages),
        ):
            statements, candidates = ([item[0] for item in side] for side in (hypotheses, pool))
            indices = self._sample_neighbours(statements, candidates, _MINING_NEIGHBOUR_COUNT)
            for (hypothesis, name), index in zip(hypotheses, indices, strict=False):
                premise, other_name = pool[index]
                text, context = (
                    replace_name(part, other_name, name) for part in (premise.text, premise.context)
                )
                premise = premise._replace(text=text, context=context)
                yield CheckerExample(premise, hypothesis, None, name or other_name)

    def _iter_altered_numbers(self) -> Iterator[CheckerExample]:
        """Change a number in a passage, and pair the result with its nearest premises."""
        for statement, premises, name, _ in self._passages:
            for number in list(_NUMBER.finditer(statement.text))[:2] if premises else ():
                value = int(number[0][:9]) * self._rng.choice([0.5, 0.75, 1.25, 1.5, 2]) + 1
                text = f"{statement.text[: number.start()]}{value:.0f}"
                altered = statement._replace(text=text + statement.text[number.end() :])
                order = np.argsort(-self._embed(premises) @ self._embed([statement])[0])
                yield from (CheckerExample(premises[i], altered, None, name) for i in order[:2])

    def _sample_neighbours(
        self, statements: Sequence[Statement], pool: Sequence[Statement], neighbour_count: int
    ) -> list[int]:
        """Return, for each of `statements`, the index of one of its nearest in `pool`."""
        if not (statements and pool):
            return []
        count = min(neighbour_count, len(pool))
        _, neighbours = faiss.knn(self._embed(statements), self._embed(pool), count)
        return [self._rng.choice(row) for row in neighbours.tolist()]

    def _embed(self, statements: Iterable[Statement]) -> np.ndarray:
        texts = [statement.text for statement in statements]
        if missing := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            rendered = [INPUT_FORMAT.render_for_gate(Statement(text)) for text in missing]
            self._vectors.update(zip(missing, self._encoder.encode(rendered), strict=True))
        return np.array([self._vectors[text] for text in texts])


def _iter_passages(dialogues: Iterable[Dialogue]) -> Iterator[_Passage]:
    """Yield each distinct passage once, since rows of one chat repeat its earlier turns."""
    selector, seen = PairSelector(INPUT_FORMAT, None), set[Statement]()
    for dialogue in dialogues:
        for index, turn in enumerate(dialogue.turns):
            if turn.speaker != "bot":
                continue
            history = dialogue.turns[:index]
            premises = selector.collect_premises(dialogue.persona, history)
            statements = INPUT_FORMAT.split_turn(turn.text, get_last_message(history))
            stated_facts = turn.states if len(statements) == 1 else ""
            for statement in statements:
                if statement not in seen:
                    seen.add(statement)
                    yield _Passage(statement, premises, dialogue.persona.name, stated_facts)
