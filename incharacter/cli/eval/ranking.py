"""`incharacter eval ranking` and `eval consistency`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from incharacter.agents.rerank import Reranking
from incharacter.cli import options, reporting
from incharacter.core.errors import InputError

if TYPE_CHECKING:
    from incharacter.evaluation.ranking_report import RankingPlan

Rankers = Annotated[
    list[str] | None,
    Option(
        "--ranker",
        metavar="RANKER",
        show_default=options.RANKER,
        help="A zoo name, a directory, random, tfidf, cosine or MODULE:CALLABLE. Repeatable.",
    ),
]
Checkers = Annotated[
    list[str] | None,
    Option(
        "--nli",
        metavar="MODEL",
        show_default=options.NLI,
        help="NLI model that re-ranks. Repeat to compare.",
    ),
]
RankCutoffs = Annotated[
    list[int] | None,
    Option(
        "--at",
        metavar="K",
        min=1,
        show_default="5",
        help="Score the top K as well as the first choice. Repeatable; --at 1 is the quickest.",
    ),
]
Sweep = Annotated[bool, Option("--sweep", help="Also try a grid of lambda and k.")]
_DEFAULT_CUTOFF = 5


def ranking(
    ranker: Rankers = None,
    nli: Checkers = None,
    no_rerank: options.NoRerank = False,
    weight: options.Lambda = options.LAMBDA,
    k: options.K = options.TOP_K,
    judge: options.Judge = options.JUDGE,
    cutoffs: RankCutoffs = None,
    sweep: Sweep = False,
    personas: Annotated[str, Option(metavar="self|both", help="ConvAI2 file to read.")] = "self",
    wording: Annotated[
        str, Option(metavar="original|revised", help="The personas' wording.")
    ] = "original",
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    error_count: reporting.Worst = 5,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Hits@k on ConvAI2 valid, with and without re-ranking."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.ranking_report import build_ranking_report
    from incharacter.evaluation.sample import Sample
    from incharacter.tasks.datasets import data_folder, load_convai2

    split = load_convai2(data_folder(data_directory), "valid", personas, wording)
    if not any(example.candidates for example in split.examples):
        raise InputError(
            f"The file for {split.name} lists no candidates to rank. Get the full one with "
            "`incharacter data fetch convai2`."
        )
    sample = Sample.from_splits([split], limit, seed, lambda example: bool(example.candidates))
    plan = _build_plan(ranker, nli, no_rerank, Reranking(weight, k), cutoffs, sweep, seed, judge)
    reporting.publish(
        build_ranking_report("Ranking", sample, plan, error_count), as_json, html, plots
    )


def consistency(
    ranker: Rankers = None,
    nli: Checkers = None,
    no_rerank: options.NoRerank = False,
    weight: options.Lambda = options.LAMBDA,
    k: options.K = options.TOP_K,
    judge: options.Judge = options.JUDGE,
    cutoffs: RankCutoffs = None,
    sweep: Sweep = False,
    sets: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME", show_default="all three", help="A re-ranking set."),
    ] = None,
    data_directory: options.Data = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    error_count: reporting.Worst = 5,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Contradict@k, Entail@k and Hits@k on Dialogue NLI's re-ranking sets."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.ranking_report import build_ranking_report
    from incharacter.evaluation.sample import Sample
    from incharacter.tasks.datasets import CONSISTENCY_SETS, data_folder, load_consistency

    names = dict.fromkeys(sets or CONSISTENCY_SETS)
    sample = Sample.from_splits(
        [load_consistency(data_folder(data_directory), name) for name in names], limit, seed
    )
    plan = _build_plan(ranker, nli, no_rerank, Reranking(weight, k), cutoffs, sweep, seed, judge)
    reporting.publish(
        build_ranking_report("Consistency", sample, plan, error_count), as_json, html, plots
    )


def _build_plan(
    rankers: list[str] | None,
    nli_names: list[str] | None,
    no_rerank: bool,
    reranking: Reranking,
    cutoffs: list[int] | None,
    sweep: bool,
    seed: int,
    judge: str,
) -> RankingPlan:
    from incharacter.agents.judge import load_judge
    from incharacter.evaluation.rankers import load_ranker
    from incharacter.evaluation.ranking_report import RankingPlan
    from incharacter.nli.checker import Checker

    if no_rerank and (nli_names or sweep):
        raise InputError("--nli and --sweep require re-ranking. Remove them, or --no-rerank.")
    checkers = [] if no_rerank else nli_names or [options.NLI]
    return RankingPlan(
        {name: load_ranker(name, seed) for name in dict.fromkeys(rankers or [options.RANKER])},
        {name: Checker.load(name) for name in dict.fromkeys(checkers)},
        reranking,
        tuple(sorted({1, *(cutoffs or [_DEFAULT_CUTOFF])})),
        sweep,
        load_judge(judge),
    )
