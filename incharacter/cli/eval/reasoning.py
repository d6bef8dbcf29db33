"""`incharacter eval mutual`, `coherence` and `fallback`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from incharacter.cli import options, reporting
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import print_status
from incharacter.core.errors import InputError
from incharacter.io.output import write_atomically
from incharacter.io.overwrite import Output, read_first_line
from incharacter.zoo.registry import DEFAULT_COHERENCE, DEFAULT_REASONER


def mutual(
    names: Annotated[
        list[str] | None,
        Option(
            "--reasoner",
            metavar="MODEL",
            show_default=f"{DEFAULT_REASONER} and tfidf",
            help="A zoo name, an NLI model, a directory or tfidf. Repeat to compare.",
        ),
    ] = None,
    sets: Annotated[
        list[str] | None,
        Option("--set", metavar="mutual|plus", show_default="both", help="Repeatable."),
    ] = None,
    removed_turn_counts: Annotated[
        list[int] | None,
        Option(
            "--remove",
            metavar="N",
            min=1,
            help="Also run without the N earliest turns. Repeatable.",
        ),
    ] = None,
    leaderboard: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            dir_okay=False,
            help="Only write the first model's answers for the first set's test split.",
        ),
    ] = None,
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """R@1, R@2 and MRR on the dev splits of MuTual and MuTual plus."""
    outputs = [Output(leaderboard, _is_leaderboard_file)] if leaderboard else []
    require_outputs([*outputs, *reporting.list_report_outputs(html, plots)], overwrite)

    from incharacter.agents.reasoner import Reasoner
    from incharacter.evaluation.mutual import (
        Chooser,
        TfidfChooser,
        build_mutual_report,
        format_leaderboard_lines,
    )
    from incharacter.evaluation.sample import Sample
    from incharacter.tasks.datasets import data_folder, load_mutual

    set_names = list(dict.fromkeys(sets or ("mutual", "plus")))
    if unknown := set(set_names) - {"mutual", "plus"}:
        raise InputError(f"unknown set {unknown.pop()}. Use mutual or plus.")
    if leaderboard and limit:
        raise InputError("a leaderboard file answers every question. Drop --limit.")
    split = "test" if leaderboard else "dev"
    splits = [load_mutual(data_folder(data_directory), split, name == "plus") for name in set_names]
    choosers: dict[str, Chooser] = {
        name: TfidfChooser([example.to_question() for example in splits[0].examples])
        if name == "tfidf"
        else Reasoner.load(name)
        for name in dict.fromkeys(names or (DEFAULT_REASONER, "tfidf"))
    }
    if leaderboard:
        lines = list(format_leaderboard_lines(next(iter(choosers.values())), splits[0].examples))
        with write_atomically(leaderboard) as temporary_path:
            temporary_path.write_text("".join(lines), encoding="utf-8", newline="\n")
        print_status(f"Wrote {len(lines):,} answers for {splits[0].name} to {leaderboard}")
        return
    samples = [Sample.from_splits([s], limit, seed, lambda e: e.answer is not None) for s in splits]
    reporting.publish(
        build_mutual_report(samples, choosers, removed_turn_counts or ()), as_json, html, plots
    )


def _is_leaderboard_file(path: Path) -> bool:
    return bool(re.fullmatch(r"test_\d+(\t[A-D]){4}", read_first_line(path)))


def coherence(
    input_path: Annotated[
        Path | None,
        Option("--input", metavar="FILE", help="Your own rows of history, reply and rating."),
    ] = None,
    model: options.CoherenceModel = DEFAULT_COHERENCE,
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Correlation of every coherence metric with human ratings, by default GRADE's."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.agents.coherence import CoherenceScorer
    from incharacter.evaluation.coherence import build_coherence_report
    from incharacter.evaluation.sample import Sample
    from incharacter.tasks.datasets import data_folder, load_ratings

    sample = Sample.from_splits(
        [load_ratings(data_folder(data_directory), input_path)], limit, seed
    )
    reporting.publish(
        build_coherence_report(sample, CoherenceScorer.load(model)), as_json, html, plots
    )


def fallback(
    judges: Annotated[
        list[str] | None,
        Option(
            "--judge",
            metavar="MODEL",
            show_default=DEFAULT_COHERENCE,
            help="A coherence model or a reasoner. Repeat to compare.",
        ),
    ] = None,
    ranker: options.Ranker = options.RANKER,
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """AUC of the top score for detecting a missing gold reply, on ConvAI2 valid."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.agents.judge import load_judge
    from incharacter.evaluation.fallback import build_fallback_report
    from incharacter.evaluation.rankers import load_ranker
    from incharacter.evaluation.sample import Sample
    from incharacter.tasks.datasets import data_folder, load_convai2

    split = load_convai2(data_folder(data_directory))
    sample = Sample.from_splits(
        [split], limit, seed, lambda example: len(set(example.candidates)) > 1
    )
    if len(sample.examples) < 2:
        raise InputError("the sample needs at least 2 turns: one with the gold reply, one without")
    loaded_judges = {
        name: judge for name in judges or [DEFAULT_COHERENCE] if (judge := load_judge(name))
    }
    report = build_fallback_report(sample, load_ranker(ranker, seed), loaded_judges)
    reporting.publish(report, as_json, html, plots)
