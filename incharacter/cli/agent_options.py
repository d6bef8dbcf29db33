"""Command-line options that are derived from the fields of `AgentConfig`."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

from typer import Option

from incharacter.agents.config import AgentConfig, get_option_name, get_option_type

type Command = Callable[..., None]


def create_agent_option(field_name: str) -> Any:
    """Return the Typer option that sets the `AgentConfig` field `field_name`."""
    field = AgentConfig.model_fields[field_name]
    return Option(get_option_name(field_name), metavar=field.title, help=field.description)


def add_agent_options(exclude: Collection[str] = ()) -> Callable[[Command], Command]:
    """Replace a command's `config` parameter with an option for each field not in `exclude`."""
    names = [name for name in AgentConfig.model_fields if name not in exclude]

    def decorate(command: Command) -> Command:
        def run_command(**arguments: Any) -> None:
            options = {name: arguments.pop(name) for name in names}
            options["rerank"] = not options.get("rerank")  # the option is the negation, --no-rerank
            command(config=AgentConfig.parse(**options), **arguments)

        parameters = [
            *(p for p in inspect.signature(command).parameters.values() if p.name != "config"),
            *map(_create_parameter, names),
        ]
        return copy_command_interface(run_command, command, parameters)

    return decorate


def copy_command_interface(
    wrapper: Command, command: Command, parameters: list[inspect.Parameter]
) -> Command:
    """Return `wrapper` with the name and help of `command`, and with `parameters` for Typer."""
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def _create_parameter(field_name: str) -> inspect.Parameter:
    option_type, default = get_option_type(field_name), AgentConfig.model_fields[field_name].default
    return inspect.Parameter(
        field_name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if option_type is bool else default,
        annotation=Annotated[option_type, create_agent_option(field_name)],
    )
