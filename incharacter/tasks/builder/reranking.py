"""Re-ranking sets: a gold reply among contradicting, entailed and random ones."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from random import Random

from incharacter.io.records import Row
from incharacter.tasks.builder import rules
from incharacter.tasks.builder.corpus import (
    AnnotatedDialogue,
    AnnotatedSentence,
    Facts,
    SentencePool,
)
from incharacter.tasks.builder.pair_samplers import group_sentences
from incharacter.tasks.builder.triples import Triple, serialize_triple, to_template
from incharacter.tasks.consistency import CANDIDATES_PER_KIND

_RANDOM_SAMPLE_SIZE = 20 * CANDIDATES_PER_KIND


def get_set_name(triple: Triple) -> str:
    """Return the name of the re-ranking set that covers the relation of `triple`."""
    if triple.relation == "not_have" or triple.relation in rules.POSSESSIONS:
        return "havenot"
    is_preference = triple.relation.startswith(("like_", "favorite", "dislike"))
    return "likedislike" if is_preference else "attributes"


class RerankingSetBuilder:
    """Builds re-ranking rows whose candidates, including the gold reply, come from `pool`.

    A row needs `min_candidates` candidates of each kind. `seed` controls their sampling.
    """

    def __init__(self, pool: SentencePool, min_candidates: int, seed: int) -> None:
        self._pool, self._min_candidates, self._rng = pool, min_candidates, Random(seed)
        self._by_triple = group_sentences(pool.labelled, lambda triple: [triple])
        self._utterances = [
            sentence for sentence in (*pool.unlabelled, *pool.labelled) if not sentence.is_fact
        ]
        self._texts = {sentence.text for sentence in self._utterances}
        self._contradiction_cache: dict[Triple, list[AnnotatedSentence]] = {}
        self.skipped_reply_count = 0
        """The number of replies skipped because they have too few candidates."""

    def iter_rows(self, dialogues: Iterable[AnnotatedDialogue]) -> Iterator[tuple[str, Row]]:
        """Yield (set name, row) for each reply in `dialogues` that restates a speaker's fact."""
        for dialogue in dialogues:
            for index, turn in enumerate(dialogue.turns):
                history, facts = dialogue.turns[:index], dialogue.personas[turn.speaker]
                fact = next((fact for fact in facts if fact.triple in (turn.triples or ())), None)
                is_reply = bool(history) and history[-1].speaker != turn.speaker
                if not (fact and fact.triple and is_reply and turn.text in self._texts):
                    continue
                if not (candidates := self._sample_candidates(turn.text, fact.triple, facts)):
                    self.skipped_reply_count += 1
                    continue
                runs = groupby(history, lambda utterance: utterance.speaker)
                row = {
                    "persona": list(dict.fromkeys(fact.text for fact in facts)),
                    "prefix": [" ".join(utterance.text for utterance in run) for _, run in runs],
                    "triple": serialize_triple(fact.triple),
                    "relevant_persona_sentence": fact.text,
                    "candidates": candidates,
                }
                yield get_set_name(fact.triple), row

    def _sample_candidates(
        self, gold: str, triple: Triple, facts: Facts
    ) -> dict[str, list[str]] | None:
        persona = [fact.triple for fact in facts if fact.triple]
        used_templates = {to_template(text) for text in (gold, *(fact.text for fact in facts))}

        def select_candidates(sentences: Sequence[AnnotatedSentence], label: str) -> list[str]:
            """Select `sentences` that have `label` against the whole persona.

            Utterances are preferred to facts, because they resemble replies.
            """
            shuffled = self._rng.sample(sentences, len(sentences))
            texts = (
                sentence.text
                for sentence in sorted(shuffled, key=lambda sentence: bool(sentence.is_fact))
            )
            return list(
                islice(
                    filter(lambda text: try_reserve_text(text, label), texts), CANDIDATES_PER_KIND
                )
            )

        def try_reserve_text(text: str, label: str) -> bool:
            actual_label = rules.label_triple_sets(persona, self._pool.get_triples(text))
            if actual_label != label or (key := to_template(text)) in used_templates:
                return False
            used_templates.add(key)
            return True

        random_utterances = self._rng.sample(
            self._utterances, min(_RANDOM_SAMPLE_SIZE, len(self._utterances))
        )
        candidates_by_kind = {
            "neg": select_candidates(self._get_contradictions(triple), "contradiction"),
            "similar": select_candidates(self._by_triple.get(triple, []), "entailment"),
            "rand": select_candidates(random_utterances, "neutral"),
        }
        return (
            {"label": [gold], **candidates_by_kind}
            if min(map(len, candidates_by_kind.values())) >= self._min_candidates
            else None
        )

    def _get_contradictions(self, triple: Triple) -> list[AnnotatedSentence]:
        if triple not in self._contradiction_cache:
            self._contradiction_cache[triple] = [
                sentence
                for other_triple, sentences in self._by_triple.items()
                if rules.label_triples(triple, other_triple) == "contradiction"
                for sentence in sentences
            ]
        return self._contradiction_cache[triple]
