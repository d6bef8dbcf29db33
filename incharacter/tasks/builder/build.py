"""Build the splits and re-ranking sets of a data set from an annotated corpus."""

from collections import defaultdict
from dataclasses import dataclass, field

from incharacter.core.errors import InputError
from incharacter.io.records import Row
from incharacter.tasks.builder.corpus import AnnotatedCorpus, AnnotatedSentence, SentencePool
from incharacter.tasks.builder.generate import Pair, balance_labels, generate_pairs
from incharacter.tasks.builder.reranking import RerankingSetBuilder
from incharacter.tasks.builder.splits import SplitAssigner

_REMEDIES = {
    "entailment": "a fact and another sentence with the same triple",
    "neutral": "unrelated facts",
    "contradiction": "contradictory facts, such as two professions, or a like and a dislike",
}


@dataclass
class BuiltDataset:
    """The NLI pairs of each split, and the rows of each re-ranking set."""

    pairs: dict[str, list[Pair]] = field(default_factory=dict)
    reranking: dict[str, list[Row]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """A message for each split that is smaller than requested, with the cause."""
    skipped_reply_count: int = 0
    """Held-out replies that have too few candidates for a re-ranking row."""


def build_dataset(
    corpus: AnnotatedCorpus, size: int, assigner: SplitAssigner, min_candidates: int
) -> BuiltDataset:
    """Build label-balanced NLI pairs and re-ranking rows.

    Args:
        corpus: The annotated sentences and dialogues.
        size: The maximum number of pairs, over all splits.
        assigner: Assigns each sentence to a split, and provides the random seed.
        min_candidates: The minimum number of candidates of each kind in a re-ranking row.
    """
    dataset = BuiltDataset()
    sentences: dict[str, list[AnnotatedSentence]] = defaultdict(list)
    for sentence in corpus.collect_sentences():
        sentences[assigner.assign_split(sentence.text)].append(sentence)
    for name, fraction in assigner.fractions.items():
        target_count = max(3, round(size * fraction)) // 3 * 3
        pairs_by_label = generate_pairs(
            SentencePool(sentences[name]), corpus.personas, target_count, assigner.seed
        )
        rarest_label = min(pairs_by_label, key=lambda label: len(pairs_by_label[label]))
        cause = f"{rarest_label} pairs are exhausted. Add {_REMEDIES[rarest_label]}"
        if pairs := balance_labels(pairs_by_label, assigner.seed):
            dataset.pairs[name] = pairs
        elif name == "train":
            hint = ", or set `held_out` to 0" if assigner.held_out else ""
            raise InputError(
                f"the training sentences give no {rarest_label} pair. "
                f"Add {_REMEDIES[rarest_label]}{hint}."
            )
        if len(pairs) < target_count:
            dataset.notes.append(f"{name} has {len(pairs):,} of {target_count:,} pairs: {cause}.")
    reranking_builder = RerankingSetBuilder(
        SentencePool(sentences["dev"] + sentences["test"]), min_candidates, assigner.seed
    )
    for name, row in reranking_builder.iter_rows(corpus.dialogues):
        dataset.reranking.setdefault(name, []).append(row)
    dataset.skipped_reply_count = reranking_builder.skipped_reply_count
    return dataset
