"""A sentence pair sampler for each of the paper's rules."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, permutations
from random import Random

from incharacter.tasks.builder import rules
from incharacter.tasks.builder.corpus import AnnotatedSentence, SentencePool
from incharacter.tasks.builder.triples import NUMBER, NUMBER_WORDS, Triple, parse_number

type PairSampler = Callable[[Random], tuple[AnnotatedSentence, AnnotatedSentence] | None]
type Block = tuple[Sequence[AnnotatedSentence], Sequence[AnnotatedSentence], float]
"""First sentences, second sentences, and the sampling weight of their Cartesian product."""


def group_sentences[K: Hashable](
    sentences: Iterable[AnnotatedSentence], get_keys: Callable[[Triple], Iterable[K]]
) -> dict[K, list[AnnotatedSentence]]:
    """Group the `sentences` that have a triple by each key that `get_keys` returns for it."""
    groups: dict[K, list[AnnotatedSentence]] = defaultdict(list)
    for sentence in sentences:
        for key in get_keys(sentence.triple) if sentence.triple else ():
            groups[key].append(sentence)
    return dict(groups)


def _create_block_sampler(blocks: Iterable[Block]) -> PairSampler:
    nonempty_blocks = [block for block in blocks if all(block)]
    cumulative_weights = list(accumulate(weight for _, _, weight in nonempty_blocks))

    def sample_pair(rng: Random) -> tuple[AnnotatedSentence, AnnotatedSentence] | None:
        if not nonempty_blocks:
            return None
        first_sentences, second_sentences, _ = rng.choices(
            nonempty_blocks, cum_weights=cumulative_weights
        )[0]
        return rng.choice(first_sentences), rng.choice(second_sentences)

    return sample_pair


class PairSamplerFactory:
    """Creates samplers of sentence pairs from `pool`, given the triples of `personas`.

    The second sentence is a persona fact. The first is a fact if `from_facts`, else an utterance.
    """

    def __init__(
        self, pool: SentencePool, personas: Iterable[Sequence[Triple]], from_facts: bool
    ) -> None:
        self._unlabelled = pool.unlabelled
        self._labelled = pool.labelled
        self._first_sentences = [
            sentence for sentence in pool.labelled if sentence.is_fact == from_facts
        ]
        self._facts = [sentence for sentence in pool.labelled if sentence.is_fact]
        self._personas = personas

    def create_matching_triple_sampler(self) -> PairSampler:
        """Return a sampler of sentences that have the same triple."""
        # The exponent is between per-sentence and per-pair weighting: common triples are the most
        # frequent, as in Dialogue NLI, but rare ones are still sampled.
        return _create_block_sampler(
            self._join_on_keys(lambda triple: [triple], lambda triple: [triple], 0.7)
        )

    def create_misc_utterance_sampler(self) -> PairSampler:
        """Return a sampler that pairs an utterance without a triple with a fact."""
        return _create_block_sampler([(self._unlabelled, self._facts, 1)])

    def create_persona_pairing_sampler(self) -> PairSampler:
        """Return a sampler of sentences whose triples co-occur in a persona."""
        first_sentences, facts = (
            group_sentences(side, lambda triple: [triple])
            for side in (self._first_sentences, self._facts)
        )
        cooccurring_triples = {
            pair for persona in self._personas for pair in permutations(persona, 2)
        }
        return _create_block_sampler(
            (first_sentences.get(first_key, ()), facts.get(second_key, ()), 1)
            for first_key, second_key in sorted(cooccurring_triples)
        )

    def create_compatible_facts_sampler(self) -> PairSampler:
        """Return a sampler of arbitrary pairs: the fallback for input with too few personas."""
        return _create_block_sampler([(self._first_sentences, self._facts, 1)])

    def create_independent_relation_sampler(self) -> PairSampler:
        """Return a sampler of sentences that both have a possession relation."""

        def get_possession_keys(triple: Triple) -> list[bool]:
            return [True] if triple.relation in rules.POSSESSIONS else []

        return _create_block_sampler(
            self._join_on_keys(get_possession_keys, get_possession_keys, 1)
        )

    def create_opposing_relation_sampler(self) -> PairSampler:
        """Return a sampler of pairs in which one sentence denies what the other affirms."""

        def get_denied_stances(triple: Triple) -> list[rules.Stance]:
            return [stance] if (stance := rules.get_denied_stance(triple)) else []

        return _create_block_sampler(
            [
                *self._join_on_keys(rules.get_affirmed_stances, get_denied_stances, 0.5),
                *self._join_on_keys(get_denied_stances, rules.get_affirmed_stances, 0.5),
            ]
        )

    def create_exclusive_object_sampler(self) -> PairSampler:
        """Return a sampler of sentences with one exclusive relation, or opposite attributes."""

        def get_exclusion_keys(triple: Triple) -> list[str]:
            name = triple.entity if triple.relation in rules.ATTRIBUTES else triple.relation
            return [name]

        first_sentences, facts = (
            group_sentences(self._first_sentences, get_exclusion_keys),
            group_sentences(self._facts, get_exclusion_keys),
        )
        key_weights = [(name, name, weight) for name, weight in rules.EXCLUSIVE_RELATIONS.items()]
        for (first_key, second_key), weight in rules.OPPOSITES.items():
            key_weights += [
                (first_key, second_key, weight / 2),
                (second_key, first_key, weight / 2),
            ]
        return _create_block_sampler(
            (first_sentences.get(first_key, ()), facts.get(second_key, ()), weight)
            for first_key, second_key, weight in key_weights
        )

    def create_changed_number_sampler(self) -> PairSampler:
        """Return a sampler that pairs a sentence with a copy that has a different number."""
        numeric_sentences = [
            sentence for sentence in self._labelled if replace_number(sentence, Random(0))
        ]

        def sample_pair(rng: Random) -> tuple[AnnotatedSentence, AnnotatedSentence] | None:
            if numeric_sentences and (
                changed := replace_number(first := rng.choice(numeric_sentences), rng)
            ):
                return first, changed
            return None

        return sample_pair

    def _join_on_keys[K: Hashable](
        self,
        get_first_keys: Callable[[Triple], Iterable[K]],
        get_second_keys: Callable[[Triple], Iterable[K]],
        exponent: float,
    ) -> list[Block]:
        facts = group_sentences(self._facts, get_second_keys)
        return [
            (first_sentences, facts[key], (len(first_sentences) * len(facts[key])) ** exponent)
            for key, first_sentences in group_sentences(
                self._first_sentences, get_first_keys
            ).items()
            if key in facts
        ]


def replace_number(sentence: AnnotatedSentence, rng: Random) -> AnnotatedSentence | None:
    """Return `sentence` with a different number sampled from `rng`, or None if it has none.

    Both numbers must be greater than one, so that plurals stay correct.
    """
    triple = sentence.triple
    if triple is None or triple.count is None or triple.count < 2:
        return None
    count = triple.count
    matches = [match for match in NUMBER.finditer(sentence.text) if parse_number(match[0]) == count]
    if len(matches) != 1:
        return None
    new_count = rng.choice([n for n in range(max(2, count - 3), count + 11) if n != count])
    use_word = new_count < len(NUMBER_WORDS) and rng.random() < 0.3
    start, end = matches[0].span()
    word = NUMBER_WORDS[new_count] if use_word else str(new_count)
    text = sentence.text[:start] + word + sentence.text[end:]
    return AnnotatedSentence(text, triple.with_count(new_count), sentence.is_fact)
