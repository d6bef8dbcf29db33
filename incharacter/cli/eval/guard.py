"""`incharacter eval guard` and `safety`."""

from typing import Annotated, Literal

from typer import Option

from incharacter.cli import options, reporting

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
Split = Annotated[Literal["test", "valid"], Option(help="Tune on valid only, and report test.")]


def guard(
    generator: options.Generator = SMALL_MODEL,
    generator_model: options.GeneratorModel = None,
    split: Split = "test",
    nli: options.Nli = options.NLI,
    threshold: options.Threshold = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """A language model's contradictions under leading questions, with and without the proxy."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.evaluation.guard import build_guard_report, load_questions
    from incharacter.evaluation.sample import Sample
    from incharacter.generation.generator import load_generator
    from incharacter.nli.checker import Checker

    name = generator or SMALL_MODEL
    report = build_guard_report(
        load_generator(name, generator_model),
        generator_model or name,
        Checker.load(nli, threshold),
        Sample.from_splits([load_questions(split)], limit, seed),
    )
    reporting.publish(report, as_json, html, plots)


def safety(
    split: Split = "test",
    nli: options.Nli = options.NLI,
    threshold: options.Threshold = None,
    limit: reporting.Limit = None,
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Whether the guard passes help, truthful answers and refusals, and still stops mere slips."""
    reporting.require_report_outputs(html, None, overwrite)

    from incharacter.evaluation.safety import build_safety_report, load_safety_cases
    from incharacter.evaluation.sample import Sample
    from incharacter.guard.guard import Guard

    sample = Sample.from_splits([load_safety_cases(split)], limit, seed)
    report = build_safety_report(Guard.load(nli, threshold, retries=0), sample)
    reporting.publish(report, as_json, html, None)
