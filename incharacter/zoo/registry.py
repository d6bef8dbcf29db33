"""Resolve a model's name, which is a zoo entry, a directory or a Hugging Face id, to its spec."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, overload

from incharacter.core.errors import InputError, ModelError
from incharacter.io.output import write_json
from incharacter.io.records import require_format
from incharacter.zoo.settings import (
    SETTINGS_TYPES,
    GateSettings,
    ModelKind,
    ModelSettings,
    NliSettings,
    RankerSettings,
    ReasonerSettings,
)

FORMAT = 2
DEFAULT_NLI, DEFAULT_RANKER, DEFAULT_GENERATOR = "checker", "ranker", "generator"
DEFAULT_REASONER, DEFAULT_COHERENCE = "reasoner", "coherence"
STOCK_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CARD_FILE = "card.md"
SPEC_FILE = "model.json"
ADAPTER_FILE = "adapter_model.safetensors"
ENTRIES_DIRECTORY = Path(__file__).parent / "entries"
_ADAPTER_FILES = (ADAPTER_FILE, "adapter_config.json")


@dataclass(frozen=True)
class ModelSpec[S: ModelSettings = Any]:
    """A base checkpoint, with the directory of the weights that were trained on it, if any."""

    name: str
    kind: ModelKind
    base: str
    settings: S
    revision: str | None = None
    directory: Path | None = None

    @classmethod
    def from_base(
        cls, name: str, kind: ModelKind, base: str, revision: str | None = None
    ) -> ModelSpec:
        """Return the spec of the checkpoint `base` at `revision`, with the defaults of `kind`."""
        return ModelSpec(name, kind, base, SETTINGS_TYPES[kind](), revision)

    @classmethod
    def from_json(cls, stored: Any, name: str, directory: Path | None) -> ModelSpec:
        """Return the spec called `name` that the JSON `stored` in `directory` describes."""
        settings = SETTINGS_TYPES[stored["kind"]].model_validate(stored["settings"])
        return ModelSpec(
            name, stored["kind"], stored["base"], settings, stored["revision"], directory
        )

    @property
    def adapter_directory(self) -> Path | None:
        has_adapter = self.directory and (self.directory / ADAPTER_FILE).exists()
        return self.directory if has_adapter else None

    @property
    def is_encoder(self) -> bool:
        """Whether the model maps a text to a vector. Otherwise it classifies a pair of texts."""
        return self.kind in ("encoder", "ranker", "gate")

    def replace_settings(self, **changes: object) -> Self:
        """Return a copy whose settings have the validated `changes`."""
        values = self.settings.model_dump(exclude_unset=True) | changes
        return replace(self, settings=self.settings.model_validate(values))

    def to_json(self) -> dict[str, Any]:
        """Return the content of `model.json`."""
        return {
            "format": FORMAT,
            "kind": self.kind,
            "base": self.base,
            "revision": self.revision,
            "settings": self.settings.model_dump(mode="json", exclude_unset=True),
        }

    def save(self, directory: Path) -> None:
        """Write `model.json` in `directory`."""
        write_json(directory / SPEC_FILE, self.to_json())


def list_entries() -> list[ModelSpec]:
    """Return the spec of each packaged model."""
    return [read_spec(path.parent) for path in sorted(ENTRIES_DIRECTORY.glob(f"*/{SPEC_FILE}"))]


@overload
def resolve_model(
    name: str | Path, kind: Literal["nli", "coherence"]
) -> ModelSpec[NliSettings]: ...
@overload
def resolve_model(name: str | Path, kind: Literal["gate"]) -> ModelSpec[GateSettings]: ...
@overload
def resolve_model(name: str | Path, kind: Literal["ranker"]) -> ModelSpec[RankerSettings]: ...
@overload
def resolve_model(name: str | Path, kind: Literal["reasoner"]) -> ModelSpec[ReasonerSettings]: ...
@overload
def resolve_model(name: str | Path, kind: ModelKind, *other_kinds: ModelKind) -> ModelSpec: ...
def resolve_model(name: str | Path, kind: ModelKind, *other_kinds: ModelKind) -> ModelSpec:
    """Return the spec of the model `name`, which must be of `kind` or one of `other_kinds`.

    A zoo name takes precedence over a directory of the same name, which `./name` selects.
    """
    is_entry = (
        isinstance(name, str)
        and re.fullmatch(r"[\w-]+", name)
        and (ENTRIES_DIRECTORY / name).is_dir()
    )
    directory = ENTRIES_DIRECTORY / name if is_entry else Path(name).expanduser()
    if (directory / SPEC_FILE).is_file():
        spec = read_spec(directory)
        if spec.kind not in (kind, *other_kinds):
            raise ModelError(
                f"{name} is a model of kind {spec.kind}, not {kind}. {describe_choices(kind)}"
            )
        missing_files = [file for file in _ADAPTER_FILES if not (directory / file).exists()]
        if len(missing_files) == 1:
            raise ModelError(
                f"{directory / missing_files[0]} is missing. Restore it, or train again."
            )
        return spec
    if (directory / "config.json").is_file():
        return ModelSpec.from_base(str(name), kind, str(directory.resolve()))
    if directory.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", str(name)):
        raise ModelError(f"There is no model in {name}. {describe_choices(kind)}")
    # The zoo's settings were tuned on these revisions, so an update on the hub must not apply.
    pinned_revisions = {entry.base: entry.revision for entry in list_entries()}
    return ModelSpec.from_base(str(name), kind, str(name), pinned_revisions.get(str(name)))


def get_model_argument(directory: Path) -> str:
    """Return a name for `directory` that `resolve_model` does not resolve to a zoo entry."""
    is_entry_name = str(directory) in (spec.name for spec in list_entries())
    return f"./{directory}" if is_entry_name else str(directory)


def require_no_model(output_directory: Path) -> None:
    """Raise InputError if `output_directory` is a file or already holds a model."""
    if output_directory.is_file():
        raise InputError(f"{output_directory} is a file. Give a directory as `output_directory`.")
    if (output_directory / SPEC_FILE).exists() or (output_directory / "config.json").exists():
        raise InputError(
            f"{output_directory} already holds a model. Choose another `output_directory`, or "
            "delete it."
        )


def describe_choices(kind: ModelKind) -> str:
    """Return a sentence for error messages that lists the valid names for a model of `kind`."""
    names = "".join(f"{spec.name}, " for spec in list_entries() if spec.kind == kind)
    return f"Use {names}a Hugging Face id, or a model's directory."


def read_spec(directory: Path) -> ModelSpec:
    """Return the spec in the `model.json` of `directory`."""
    path = directory / SPEC_FILE
    try:
        stored = json.loads(path.read_bytes())
        require_format(stored["format"], FORMAT, path)
        name = directory.name if directory.parent == ENTRIES_DIRECTORY else str(directory)
        return ModelSpec.from_json(stored, name, directory)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({error!r}). Restore it, or train again.") from None
