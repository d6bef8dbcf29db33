"""Generate class-balanced sentence pairs, with Dialogue NLI's distribution of rules."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from incharacter.nli.labels import LABELS
from incharacter.tasks.builder.corpus import AnnotatedSentence, SentencePool
from incharacter.tasks.builder.pair_samplers import PairSampler, PairSamplerFactory
from incharacter.tasks.builder.rules import label_triples
from incharacter.tasks.builder.triples import Triple

_MAX_CONSECUTIVE_MISSES = 300


@dataclass(frozen=True)
class Pair:
    """Two sentences, their NLI label, and the `dtype` of the rule that paired them."""

    first: AnnotatedSentence
    second: AnnotatedSentence
    label: str
    dtype: str


@dataclass(frozen=True)
class _Rule:
    label: str
    dtype: str
    """Dialogue NLI's name. It ends in _pp for two facts, and in _up for utterance and fact."""
    fraction: float
    """The rule's fraction of the pairs with this label, as in Dialogue NLI's training set."""
    constructors: tuple[Callable[[PairSamplerFactory], PairSampler], ...]
    """Constructors of pair samplers. Each sampler is used until it is exhausted."""


_PAIRING_CONSTRUCTORS = (
    PairSamplerFactory.create_persona_pairing_sampler,
    PairSamplerFactory.create_compatible_facts_sampler,
)
_RULES = (
    _Rule(
        "entailment",
        "matchingtriple_up",
        0.42,
        (PairSamplerFactory.create_matching_triple_sampler,),
    ),
    _Rule(
        "entailment",
        "matchingtriple_pp",
        0.58,
        (PairSamplerFactory.create_matching_triple_sampler,),
    ),
    _Rule("neutral", "personapairing_pp", 0.10, _PAIRING_CONSTRUCTORS),
    _Rule("neutral", "personapairing_up", 0.20, _PAIRING_CONSTRUCTORS),
    _Rule("neutral", "rswap_up", 0.20, (PairSamplerFactory.create_independent_relation_sampler,)),
    _Rule("neutral", "miscutterance_up", 0.50, (PairSamplerFactory.create_misc_utterance_sampler,)),
    _Rule("contradiction", "numerics", 0.10, (PairSamplerFactory.create_changed_number_sampler,)),
    _Rule(
        "contradiction", "rswap_pp", 0.03, (PairSamplerFactory.create_opposing_relation_sampler,)
    ),
    _Rule(
        "contradiction", "rswap_up", 0.18, (PairSamplerFactory.create_opposing_relation_sampler,)
    ),
    _Rule(
        "contradiction", "e2swap_pp", 0.29, (PairSamplerFactory.create_exclusive_object_sampler,)
    ),
    _Rule(
        "contradiction", "e2swap_up", 0.40, (PairSamplerFactory.create_exclusive_object_sampler,)
    ),
)


def generate_pairs(
    pool: SentencePool, personas: Sequence[Sequence[Triple]], size: int, seed: int
) -> dict[str, list[Pair]]:
    """Return up to `size

    3` distinct pairs from `pool` for each label, sampled with `seed`.

    `personas` lists the triples that co-occur in a persona, which yield neutral pairs.
    """
    rng = Random(seed)
    factories = {
        from_facts: PairSamplerFactory(pool, personas, from_facts) for from_facts in (False, True)
    }
    seen: set[frozenset[str]] = set()
    pairs_per_label = size // len(LABELS)
    pairs_by_label: dict[str, list[Pair]] = {label: [] for label in LABELS}
    for label, pairs in pairs_by_label.items():
        samplers = [
            _RuleSampler(rule, factories[rule.dtype.endswith("_pp")], pool, seen, pairs_per_label)
            for rule in _RULES
            if rule.label == label
        ]
        # The quota of an exhausted rule is redistributed among the remaining rules.
        while (remaining_count := pairs_per_label - len(pairs)) and samplers:
            total_fraction = sum(sampler.rule.fraction for sampler in samplers)
            for sampler in samplers:
                pair_count = max(1, round(remaining_count * sampler.rule.fraction / total_fraction))
                pairs += sampler.sample_pairs(min(pair_count, pairs_per_label - len(pairs)), rng)
            samplers = [sampler for sampler in samplers if sampler.pair_samplers]
        rng.shuffle(pairs)
    return pairs_by_label


def balance_labels(pairs_by_label: dict[str, list[Pair]], seed: int) -> list[Pair]:
    """Truncate `pairs_by_label` to equal counts, and return the pairs shuffled with `seed`."""
    min_count = min(map(len, pairs_by_label.values()))
    pairs = [pair for group in pairs_by_label.values() for pair in group[:min_count]]
    Random(seed).shuffle(pairs)
    return pairs


class _RuleSampler:
    """Samples one rule's pairs, and limits how often a sentence or a triple is reused."""

    def __init__(
        self,
        rule: _Rule,
        factory: PairSamplerFactory,
        pool: SentencePool,
        seen: set[frozenset[str]],
        pairs_per_label: int,
    ) -> None:
        self.rule = rule
        self.pair_samplers = [constructor(factory) for constructor in rule.constructors]
        self._pool, self._seen = pool, seen
        quota = pairs_per_label * rule.fraction
        self._max_sentence_uses, self._max_triple_uses = max(20, quota / 250), max(100, quota / 8)
        self._use_counts: Counter[str | Triple] = Counter()

    def sample_pairs(self, pair_count: int, rng: Random) -> list[Pair]:
        pairs: list[Pair] = []
        miss_count = 0
        while len(pairs) < pair_count and self.pair_samplers:
            sentences = self.pair_samplers[0](rng)
            if sentences and self._matches_label(*sentences) and self._try_reserve_pair(*sentences):
                pairs.append(Pair(*sentences, self.rule.label, self.rule.dtype))
                miss_count = 0
            elif (miss_count := miss_count + 1) == _MAX_CONSECUTIVE_MISSES:
                self.pair_samplers.pop(0)
                miss_count = 0
        return pairs

    def _matches_label(self, first: AnnotatedSentence, second: AnnotatedSentence) -> bool:
        label, first_triple, second_triple = self.rule.label, first.triple, second.triple
        if first.text == second.text or label_triples(first_triple, second_triple) != label:
            return False
        # "A dog" and "2 dogs" match no rule, yet they are not unrelated.
        if (
            label == "neutral"
            and first_triple
            and second_triple
            and first_triple.entity
            and first_triple.entity == second_triple.entity
        ):
            return False
        # Either sentence may carry other triples, which change the label.
        return label == "contradiction" or self._pool.label_texts(first.text, second.text) == label

    def _try_reserve_pair(self, first: AnnotatedSentence, second: AnnotatedSentence) -> bool:
        """Record the pair and return True, unless it is a duplicate or exceeds a reuse limit."""
        texts = frozenset((first.text, second.text))
        triples = {triple for triple in (first.triple, second.triple) if triple}
        if (
            texts in self._seen
            or any(self._use_counts[text] >= self._max_sentence_uses for text in texts)
            or any(self._use_counts[triple] >= self._max_triple_uses for triple in triples)
        ):
            return False
        self._seen.add(texts)
        self._use_counts.update([*texts, *triples])
        return True
