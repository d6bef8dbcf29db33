"""The options and helpers that the training commands share."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from incharacter.core.errors import InputError
from incharacter.zoo.registry import DEFAULT_NLI, STOCK_ENCODER, resolve_model
from incharacter.zoo.settings import ModelKind

if TYPE_CHECKING:
    from incharacter.training.adapters import Job
    from incharacter.training.corpus import Corpus


def create_files_option(option_name: str, help_text: str) -> object:
    """Return a repeatable file option called `option_name`, described by `help_text`."""
    return Option(option_name, metavar="FILE", help=f"{help_text} Repeatable.")


Dialogues = Annotated[
    list[Path] | None, create_files_option("--dialogues", "Dialogues, as `index` reads them.")
]
Pairs = Annotated[
    list[Path] | None, create_files_option("--pairs", "Rows of premise, hypothesis and label.")
]
Contradictions = Annotated[
    list[Path] | None, create_files_option("--contradictions", "Pairs that all contradict.")
]
Unlabelled = Annotated[
    list[Path] | None, create_files_option("--unlabelled", "Pairs for the teacher to label.")
]
OutputDirectory = Annotated[
    Path,
    Option("--out", metavar="DIRECTORY", help="The directory for the model and its checkpoint."),
]
Base = Annotated[
    str | None,
    Option(metavar="MODEL", help="A Hugging Face id, a directory or a zoo name to start from."),
]
Rank = Annotated[int, Option(min=1, help="Rank of a new LoRA adapter.")]
FrozenLayers = Annotated[
    int, Option(min=0, help="The number of lowest layers to leave untrained, for speed.")
]
Epochs = Annotated[int, Option(min=1, help="Passes over the data.")]
BatchSize = Annotated[int, Option(min=2, help="Rows per step.")]
LearningRate = Annotated[float, Option(min=0, help="The peak learning rate.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
Limit = Annotated[int | None, Option(min=1, help="Train on a seeded sample of this size.")]
Glove = Annotated[Path | None, Option(metavar="FILE", help="Word vectors for ESIM or InferSent.")]
Hidden = Annotated[int, Option(min=1, help="LSTM width of ESIM or InferSent.")]


class Architecture(StrEnum):
    """The values of `--architecture`."""

    transformer = "transformer"
    esim = "esim"
    infersent = "infersent"


class ClassifierOptions(NamedTuple):
    """The network that `train nli` and `train coherence` fit to pairs."""

    architecture: Architecture
    hidden: int
    glove: Path | None

    @property
    def is_recurrent(self) -> bool:
        """Whether the architecture is ESIM or InferSent."""
        return self.architecture != Architecture.transformer

    def require_valid(self) -> ClassifierOptions:
        """Return these options, or raise InputError if `glove` is set for a transformer."""
        if self.glove and not self.is_recurrent:
            raise InputError("--glove is for ESIM and InferSent. Choose one with --architecture.")
        return self

    def get_default_base(self) -> str:
        """Return the base model to use when `--base` is omitted."""
        return STOCK_ENCODER if self.is_recurrent else resolve_model(DEFAULT_NLI, "nli").base

    def train_model(
        self,
        kind: ModelKind,
        corpus: Corpus,
        job: Job,
        teacher: str | None = None,
        gate: str | None = None,
    ) -> None:
        """Train a model of `kind` on `corpus`. See `train_nli` for `job`, `teacher` and `gate`."""
        from incharacter.training.nli import train_nli
        from incharacter.training.recurrent import train_recurrent

        if self.is_recurrent:
            name = self.architecture.value
            train_recurrent(corpus, job, name, self.hidden, self.glove, kind, gate)
        else:
            train_nli(corpus, job, teacher, gate, kind)


def create_job(
    base: str,
    output_directory: Path,
    rank: int,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
    limit: int | None,
) -> Job:
    """Return a `Job` from a command's options. The parameters are fields of `Job` or `Schedule`."""
    from incharacter.training.adapters import Job
    from incharacter.training.loop import Schedule

    return Job(
        base, output_directory, rank, Schedule(epochs, batch_size, learning_rate, seed), limit
    )


def read_corpus(*path_groups: Sequence[Path] | None, bot: str | None = None) -> Corpus:
    """Read a corpus from `path_groups`, ordered as in `Corpus.from_files`. None is empty."""
    from incharacter.training.corpus import Corpus

    dialogues, pairs, contradictions, unlabelled = (paths or () for paths in path_groups)
    return Corpus.from_files(dialogues, pairs, contradictions, unlabelled, bot)
