"""`incharacter zoo`: list the packaged models, show a card, and fetch ahead for offline use."""

from typing import Annotated

import typer

from incharacter.cli import options
from incharacter.cli.output import print_json, print_status
from incharacter.core.errors import ModelError
from incharacter.zoo.registry import (
    CARD_FILE,
    DEFAULT_GENERATOR,
    DEFAULT_NLI,
    DEFAULT_RANKER,
    ModelSpec,
    list_entries,
)

app = typer.Typer(help="List the packaged models, show a card, or fetch models for offline use.")


@app.callback(invoke_without_command=True)
def _list_models_by_default(context: typer.Context, as_json: options.Json = False) -> None:
    if context.invoked_subcommand is None:
        list_models(as_json)


@app.command("list")
def list_models(as_json: options.Json = False) -> None:
    """List the models, one per line."""
    for spec in list_entries():
        summary = _read_card(spec).split("\n\n")[1].replace("\n", " ")
        if as_json:
            print_json(
                {
                    "name": spec.name,
                    "kind": spec.kind,
                    "base": spec.base,
                    "revision": spec.revision,
                    "summary": summary,
                }
            )
        else:
            print(f"{spec.name:<18} {spec.kind:<9} {summary}")


@app.command()
def show(name: str) -> None:
    """Print a model's card: its data, recipe, figures and terms."""
    print(_read_card(_get_entry(name)), end="")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(help="By default, those that chat needs.")
    ] = None,
    fetch_all: Annotated[bool, typer.Option("--all", help="Every model in the zoo.")] = False,
) -> None:
    """Download and prepare models, so that they work without a network."""
    from incharacter.agents.agent import Agent
    from incharacter.agents.coherence import CoherenceScorer
    from incharacter.agents.reasoner import Reasoner
    from incharacter.generation.generator import load_generator
    from incharacter.inference.runner import ModelRunner
    from incharacter.nli.checker import Checker

    specs = (
        list_entries()
        if fetch_all
        else list(map(_get_entry, names or (DEFAULT_NLI, DEFAULT_RANKER, DEFAULT_GENERATOR)))
    )
    for spec in specs:
        if spec.kind == "nli":
            Checker.load(spec.name)
        elif spec.kind == "ranker":
            Agent.load(nli=None, ranker=spec.name, generator=None)
        elif spec.kind == "generator":
            load_generator(spec.name)
        elif spec.kind == "coherence":
            CoherenceScorer.load(spec.name)
        elif spec.kind == "reasoner":
            Reasoner.load(spec.name)
        else:
            ModelRunner.load(spec)
        print_status(f"{spec.name} is ready.")


def _get_entry(name: str) -> ModelSpec:
    specs_by_name = {spec.name: spec for spec in list_entries()}
    if name not in specs_by_name:
        raise ModelError(f"The zoo has no {name}. It has: {', '.join(specs_by_name)}.")
    return specs_by_name[name]


def _read_card(spec: ModelSpec) -> str:
    assert spec.directory
    return (spec.directory / CARD_FILE).read_text(encoding="utf-8")
