"""`incharacter data build-dnli` and `dnli-agreement`: Dialogue NLI data from triples."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from incharacter.cli import options
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import escape_for_terminal, print_json, print_status
from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.progress import track_progress

if TYPE_CHECKING:
    from incharacter.tasks.builder.corpus import AnnotatedCorpus


def build_dnli(
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Characters as JSON Lines, a CSV of triples, Dialogue NLI, or PersonaChat text.",
        ),
    ],
    output_path: Annotated[Path, Option("--out", help="The data directory to create.")],
    size: Annotated[
        int, Option(min=3, help="The maximum number of pairs, over all splits.")
    ] = 30_000,
    held_out: Annotated[
        float, Option(min=0, max=0.4, help="Fraction of the sentences in each of dev and test.")
    ] = 0.1,
    pairs_only: Annotated[
        bool,
        Option("--pairs-only", help="Hold nothing out, and write --out as one JSON Lines file."),
    ] = False,
    tau: Annotated[
        float,
        Option(min=0, max=1, help="Minimum similarity to give an utterance a fact's triple."),
    ] = 0.7,
    substring_only: Annotated[
        bool, Option("--substring-only", help="Annotate without similarity, and load no model.")
    ] = False,
    min_candidates: Annotated[
        int, Option(min=1, max=10, help="Minimum candidates of each kind in a re-ranking row.")
    ] = 10,
    seed: Annotated[int, Option(help="The same inputs and seed give the same files.")] = 0,
    force: Annotated[bool, Option("--force", help="Replace an earlier build.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Build NLI pairs and re-ranking sets from sentences with triples."""
    from incharacter.tasks.builder.build import build_dataset
    from incharacter.tasks.builder.inputs import read_corpus
    from incharacter.tasks.builder.output import (
        list_build_outputs,
        require_no_earlier_output,
        write_dataset,
        write_pairs,
    )
    from incharacter.tasks.builder.splits import SplitAssigner

    limits.require_at_most(size, limits.BUILT_PAIRS, "pairs")
    if not (held_out >= 0 and tau >= 0):
        raise InputError("--held-out and --tau must be numbers")
    require_outputs(list_build_outputs(output_path, pairs_only), overwrite)
    if not overwrite:
        require_no_earlier_output(output_path, force)
    corpus = read_corpus(inputs)
    if corpus.rows_without_triples:
        print_status(f"Skipped {corpus.rows_without_triples:,} rows that have no triples.")
    _annotate_corpus(corpus, tau, substring_only)
    dataset = build_dataset(
        corpus, size, SplitAssigner(0 if pairs_only else held_out, seed), min_candidates
    )
    if pairs_only:
        write_pairs(output_path, dataset.pairs["train"])
    else:
        settings = {"size": size, "held_out": held_out, "min_candidates": min_candidates}
        matching_settings = {"tau": None if substring_only else tau}
        write_dataset(
            output_path,
            dataset,
            {"inputs": [p.name for p in inputs], "seed": seed, **settings, **matching_settings},
        )
    for message in dataset.notes:
        print_status(message)
    if dataset.skipped_reply_count:
        print_status(
            f"Excluded from re-ranking, with fewer than {min_candidates} candidates of a kind: "
            f"{dataset.skipped_reply_count:,} held-out replies. "
            "Lower --min-candidates, or raise --held-out."
        )
    for split, pairs in dataset.pairs.items():
        print(f"{split:<36}{len(pairs):>9,} pairs")
        for (label, dtype), count in sorted(Counter((p.label, p.dtype) for p in pairs).items()):
            print(f"  {label:<14}{dtype:<20}{count:>9,}")
    for name, rows in sorted(dataset.reranking.items()):
        print(f"{name:<36}{len(rows):>9,} re-ranking examples")


def _annotate_corpus(corpus: AnnotatedCorpus, tau: float, substring_only: bool) -> None:
    from incharacter.tasks.builder.annotate import annotate_dialogue, needs_annotation

    encode = None
    if not substring_only and any(map(needs_annotation, corpus.dialogues)):
        from incharacter.inference.encoder import Encoder
        from incharacter.zoo.registry import STOCK_ENCODER, resolve_model

        encode = Encoder.load(resolve_model(STOCK_ENCODER, "encoder")).encode
    corpus.dialogues = [
        annotate_dialogue(dialogue, encode, tau)
        for dialogue in track_progress(corpus.dialogues, "Annotating")
    ]


def dnli_agreement(
    file: Annotated[Path, Argument(help="A Dialogue NLI file, such as dialogue_nli_train.jsonl.")],
    as_json: options.Json = False,
) -> None:
    """Measure how often the builder's rules reproduce Dialogue NLI's gold label."""
    from incharacter.tasks.builder.agreement import measure_agreement

    result = measure_agreement(file)
    if as_json:
        print_json(asdict(result))
        return
    print_status(
        f"Not scored: {result.without_triples:,} rows with no triples, and "
        f"{result.unscored_half:,} in the half that the rules were tuned on."
    )
    print(f"{'dtype':<20}{'rows':>8}{'agreement':>11}")
    for name, rate in [*result.by_dtype.items(), ("all", result)]:
        print(f"{escape_for_terminal(name):<20}{rate.count:>8,}{rate.agreement:>11.1%}")
