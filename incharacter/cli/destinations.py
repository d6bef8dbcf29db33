"""Check the running command's outputs against the inputs that its arguments name."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from typer._click.globals import get_current_context

import incharacter
from incharacter.io.overwrite import Output, require_writable_outputs
from incharacter.zoo.registry import list_entries

OUTPUT_OPTIONS = ("--out", "--html", "--plots", "--leaderboard", "--record")
_INPUT_METAVAR = re.compile("FILE|DIRECTORY|MODEL|RANKER")


def require_outputs(
    outputs: Iterable[Output], overwrite: bool, extra_inputs: Iterable[Path | str | None] = ()
) -> None:
    """Apply `require_writable_outputs` to the `outputs` of the running command.

    The inputs are `extra_inputs`, the package's own files, and each argument whose placeholder
    in the help is a file, a directory or a model.
    """
    inputs = [*extra_inputs, Path(incharacter.__file__).parent, *_iter_input_arguments()]
    require_writable_outputs(outputs, inputs, overwrite)


def get_command_name() -> str:
    """Return the name of the running command, such as "eval nli", or "" outside a command."""
    if (context := get_current_context(silent=True)) is None:
        return ""
    return context.command_path.removeprefix(context.find_root().command_path).strip()


def is_overwrite_requested() -> bool:
    """Return whether the running command was given --overwrite."""
    return bool(get_current_context().params.get("overwrite"))


def _iter_input_arguments() -> Iterator[Path | str | None]:
    context = get_current_context()
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if parameter.opts[0] == "--data":
            from incharacter.tasks.datasets import data_folder

            yield data_folder(value)
        elif parameter.opts[0] not in OUTPUT_OPTIONS and _INPUT_METAVAR.search(
            parameter.metavar or ""
        ):
            values = value if isinstance(value, list | tuple) else [value]
            # A zoo name takes precedence over a directory of the same name.
            is_model = parameter.metavar in ("MODEL", "MODEL|URL", "RANKER")
            zoo_names = [spec.name for spec in list_entries()] if is_model and value else []
            yield from (name for name in values if name not in zoo_names)
