"""Guard the output directory of a training command, and replace its model only when complete."""

import inspect
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from incharacter.cli.agent_options import Command, copy_command_interface
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import print_status
from incharacter.core.errors import InputError
from incharacter.io.output import write_atomically
from incharacter.io.overwrite import Output
from incharacter.zoo.registry import ADAPTER_FILE, SPEC_FILE, get_model_argument

STAGING_DIRECTORY = ".replacement"
_CHECKPOINT_FILE, _WORDS_FILE = "checkpoint.safetensors", "words.json"
_INTERMEDIATE_FILES = (_CHECKPOINT_FILE, "best.safetensors", "vectors.safetensors")
MODEL_FILES = (
    *(SPEC_FILE, ADAPTER_FILE, "adapter_config.json", "network.safetensors", "memory.safetensors"),
    *(_WORDS_FILE, *_INTERMEDIATE_FILES),
)
"""Every file that a training recipe writes or deletes."""
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the model in --out, once the new one is complete.")
]


def guard_model_directory(usage: str) -> Callable[[Command], Command]:
    """Add --overwrite to a training command, and run it in `stage_model` of its `output_directory`.

    On success, print `usage`, the option that loads the model, with the directory.
    """

    def decorate(command: Command) -> Command:
        def run_command(output_directory: Path, overwrite: bool, **arguments: Any) -> None:
            with stage_model(output_directory, overwrite) as training_directory:
                command(output_directory=training_directory, **arguments)
            print_status(f"Done. Use it with {usage} {get_model_argument(output_directory)}")

        parameters = [
            *inspect.signature(command).parameters.values(),
            inspect.Parameter(
                "overwrite", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Overwrite
            ),
        ]
        return copy_command_interface(run_command, command, parameters)

    return decorate


@contextmanager
def stage_model(
    directory: Path, overwrite: bool, copied_names: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield the directory in which to write the model for `directory`.

    That is `directory` itself, unless `overwrite` is set and it holds a model's files. Then it is
    a subdirectory, where an interrupted run resumes, and whose files replace the others after the
    block. `copied_names` are the files that the block writes besides `MODEL_FILES`.
    """
    if (directory / "config.json").exists():
        raise InputError(
            f"{directory} already holds a model, in the transformers format. Choose another "
            "`output_directory`."
        )
    staging_directory = directory / STAGING_DIRECTORY
    paths = [directory / name for name in dict.fromkeys((*MODEL_FILES, *copied_names))]
    outputs = [Output(path, is_directory=True) for path in (directory, staging_directory)]
    outputs.append(Output(paths[0], refusal=f"shows that {directory} already holds a model"))
    outputs += [Output(path, _is_from_unfinished_run) for path in paths[1:]]
    require_outputs(outputs, overwrite)
    if overwrite and (staging_directory / SPEC_FILE).exists():
        _install_model(staging_directory, directory)  # a kill interrupted the last replacement
    if overwrite and any(path.exists() and not _is_from_unfinished_run(path) for path in paths):
        yield staging_directory
        _install_model(staging_directory, directory)
    else:
        yield directory


def _is_from_unfinished_run(path: Path) -> bool:
    if path.name == SPEC_FILE or path.with_name(SPEC_FILE).exists():
        return False
    if path.name == _WORDS_FILE:
        return b'"WordLevel"' in path.read_bytes()
    is_resumable = path.name in MODEL_FILES and path.with_name(_CHECKPOINT_FILE).exists()
    return is_resumable or path.name in _INTERMEDIATE_FILES


def _install_model(staging_directory: Path, directory: Path) -> None:
    """Replace the model in `directory` with the one in `staging_directory`.

    The spec is deleted first and copied last, so a mixture of two models never loads. The staged
    model stays complete until the copy is.
    """
    for name in MODEL_FILES:
        (directory / name).unlink(missing_ok=True)
    staged_paths = [path for path in staging_directory.rglob("*") if path.is_file()]
    for path in sorted(staged_paths, key=lambda path: path.name == SPEC_FILE):
        with write_atomically(directory / path.relative_to(staging_directory)) as partial_path:
            shutil.copyfile(path, partial_path)
    (staging_directory / SPEC_FILE).unlink()
    shutil.rmtree(staging_directory)
