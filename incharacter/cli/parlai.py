"""`incharacter parlai`: ParlAI's own command, with our agents and tasks registered."""

import os
import warnings
from types import ModuleType
from typing import Annotated

import typer
from platformdirs import user_data_path

from incharacter.core.errors import InCharacterError, InputError

CONTEXT_SETTINGS = {"ignore_unknown_options": True, "allow_interspersed_args": False}
_INSTALL_COMMAND = 'pip install "incharacter[parlai]" && pip install --no-deps parlai==1.7.2'
_CHAT_SCRIPTS = ("interactive", "i", "interactive_web", "iweb", "self_chat")
_SCORING_SCRIPTS = ("eval_model", "em", "eval", "display_model", "dm")
_MODEL_FLAGS = ("-m", "--model", "-mf", "--model-file", "-o", "--init-opt", "-h", "--help")


def parlai(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="SCRIPT", help="And its arguments.")
    ] = None,
) -> None:
    """Run a ParlAI script, with our agents and tasks registered.

    \b
    Agents (-m): incharacter, incharacter/nli, incharacter/checker, incharacter/reasoner
    Tasks (-t):  convai2, consistency, dnli, mutual, mutual:plus, decode, and their variants

    \b
    incharacter parlai interactive
    incharacter parlai eval_model -t consistency -m incharacter
    """
    arguments = _add_default_model(arguments or [])
    # By default, ParlAI downloads into its own directory under site-packages.
    data_directory = user_data_path("incharacter") / "parlai"
    os.environ.setdefault("PARLAI_DATAPATH", str(data_directory))
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    try:
        from parlai.core.script import superscript_main

        agents, tasks = register_components()
    except ModuleNotFoundError as error:
        raise InCharacterError(
            f"this needs ParlAI, and {error.name} is not installed. Run: {_INSTALL_COMMAND}"
        ) from None
    try:
        superscript_main(arguments)
    except ModuleNotFoundError as error:
        raise _create_missing_module_error(error.name or "", agents, tasks) from None
    except AttributeError as error:
        # ParlAI has a convai2 and a decode too, and looks there for a variant that we lack.
        if not (isinstance(error.obj, ModuleType) and str(error.name).endswith("Teacher")):
            raise
        raise _create_missing_module_error("parlai.tasks.", agents, tasks) from None


def register_components() -> tuple[list[str], list[str]]:
    """Register this package's agents and tasks with ParlAI, and return the names of each."""
    from parlai.core.loader import register_agent, register_teacher

    from incharacter.agents.parlai import InCharacterAgent
    from incharacter.agents.parlai_classifiers import CheckerAgent, NliAgent
    from incharacter.agents.parlai_reasoner import ReasonerAgent
    from incharacter.tasks.parlai import TEACHERS

    agents = {
        "incharacter": InCharacterAgent,
        "incharacter/nli": NliAgent,
        "incharacter/checker": CheckerAgent,
        "incharacter/reasoner": ReasonerAgent,
    }
    for name, agent in agents.items():
        register_agent(name)(agent)
    for teacher in TEACHERS:
        register_teacher(teacher.task)(teacher)
    return list(agents), [teacher.task for teacher in TEACHERS]


def _add_default_model(arguments: list[str]) -> list[str]:
    flags = (argument.partition("=")[0].replace("_", "-") for argument in arguments)
    if not arguments or any(flag in _MODEL_FLAGS for flag in flags):
        return arguments
    if arguments[0] in _SCORING_SCRIPTS:
        raise InputError("name a model, such as -m incharacter, or -m incharacter/nli for dnli")
    if arguments[0] in _CHAT_SCRIPTS:
        return [arguments[0], "--model", "incharacter", *arguments[1:]]
    return arguments


def _create_missing_module_error(
    module: str, agents: list[str], tasks: list[str]
) -> InCharacterError:
    """Return the error for a missing `module`. ParlAI imports any unknown agent or task name."""
    for kind, names in (("agent", agents), ("task", tasks)):
        if module.startswith(f"parlai.{kind}s."):
            return InputError(f"unknown {kind}. Use one of ParlAI's, or: {', '.join(names)}")
    return InCharacterError(f"ParlAI needs the module {module} for this. Install it with pip.")
