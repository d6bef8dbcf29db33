"""Options that several commands share. Importing them loads no model library."""

from pathlib import Path
from typing import Annotated

from typer import Option

from incharacter.agents.rerank import Reranking
from incharacter.cli.agent_options import create_agent_option
from incharacter.zoo.registry import DEFAULT_COHERENCE, DEFAULT_NLI, DEFAULT_RANKER

JUDGE = DEFAULT_COHERENCE
NLI, RANKER, LAMBDA, TOP_K = DEFAULT_NLI, DEFAULT_RANKER, Reranking.weight, Reranking.k
"""The defaults, as in `nli: options.Nli = options.NLI`."""

Nli = Annotated[str, create_agent_option("nli")]
Ranker = Annotated[str, create_agent_option("ranker")]
Judge = Annotated[str, create_agent_option("judge")]
Generator = Annotated[str | None, create_agent_option("generator")]
GeneratorModel = Annotated[str | None, create_agent_option("generator_model")]
Lambda = Annotated[float, create_agent_option("weight")]
K = Annotated[int, create_agent_option("k")]
Threshold = Annotated[float | None, create_agent_option("threshold")]
NoRerank = Annotated[bool, create_agent_option("rerank")]
Port = Annotated[int, Option("--port", min=0, max=65535, help="0 selects a free port.")]
Host = Annotated[str, Option("--host", help="The address to listen on.")]
CoherenceModel = Annotated[
    str,
    Option("--model", metavar="MODEL", help="A zoo name, or a directory from `train coherence`."),
]
Data = Annotated[
    Path | None,
    Option("--data", metavar="DIRECTORY", envvar="INCHARACTER_DATA", help="The data directory."),
]
Json = Annotated[bool, Option("--json", help="Write JSON, for programs.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace files that this command did not write. Never an input."),
]
Input = Annotated[
    Path, Option("--input", metavar="FILE", help="Rows as JSON Lines; - is standard input.")
]
Bot = Annotated[
    str | None,
    Option("--bot", metavar="NAME", help="The speaker who is the bot, where no role says so."),
]
Persona = Annotated[
    str | None,
    Option("--persona", metavar="NAME|FILE", help="A built-in persona's name, or a persona file."),
]
