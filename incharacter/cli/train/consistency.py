"""`incharacter train ranker`, `nli`, `gate` and `calibrate`: the models that chat uses."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from incharacter.cli import options
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import print_json, print_status
from incharacter.cli.train.model_directory import Overwrite, guard_model_directory, stage_model
from incharacter.cli.train.shared import (
    Architecture,
    Base,
    BatchSize,
    ClassifierOptions,
    Contradictions,
    Dialogues,
    Epochs,
    FrozenLayers,
    Glove,
    Hidden,
    LearningRate,
    Limit,
    OutputDirectory,
    Pairs,
    Rank,
    Seed,
    Unlabelled,
    create_files_option,
    create_job,
    read_corpus,
)
from incharacter.core.errors import InputError
from incharacter.io.overwrite import Output
from incharacter.zoo.registry import (
    CARD_FILE,
    DEFAULT_RANKER,
    STOCK_ENCODER,
    get_model_argument,
    resolve_model,
)


@guard_model_directory("--ranker")
def ranker(
    output_directory: OutputDirectory,
    dialogues: Dialogues = None,
    bot: options.Bot = None,
    fact_replies: Annotated[
        list[Path] | None,
        create_files_option("--fact-replies", "Rows of a fact and a reply that uses it."),
    ] = None,
    base: Base = None,
    rank: Rank = 64,
    epochs: Epochs = 4,
    batch_size: BatchSize = 256,
    learning_rate: LearningRate = 1e-3,
    seed: Seed = 0,
    limit: Limit = None,
) -> None:
    """Train the key-value memory ranker, on dialogues and on the packaged bank."""
    corpus = read_corpus(dialogues, None, None, fact_replies, bot=bot)
    from incharacter.training.ranker import train_ranker

    base = base or resolve_model(DEFAULT_RANKER, "ranker").base
    train_ranker(
        corpus,
        create_job(base, output_directory, rank, epochs, batch_size, learning_rate, seed, limit),
    )


@guard_model_directory("--nli")
def nli(
    output_directory: OutputDirectory,
    pairs: Pairs = None,
    dialogues: Dialogues = None,
    bot: options.Bot = None,
    contradictions: Contradictions = None,
    unlabelled: Unlabelled = None,
    architecture: Architecture = Architecture.transformer,
    base: Base = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="An NLI model to distil.")] = None,
    gate: Annotated[str | None, Option(metavar="MODEL", help="The gate to check with.")] = None,
    glove: Glove = None,
    hidden: Hidden = 300,
    rank: Rank = 16,
    frozen_layers: FrozenLayers = 0,
    epochs: Epochs = 2,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = 4e-4,
    seed: Seed = 0,
    limit: Limit = None,
    data_directory: options.Data = None,
) -> None:
    """Train an NLI model. With no files, train it on Dialogue NLI.

    With --dialogues it becomes a checker for chat: it also learns from their turns, which count
    as consistent, and from the packaged contrast cases.
    """
    classifier = ClassifierOptions(architecture, hidden, glove).require_valid()
    if classifier.is_recurrent and (dialogues or teacher):
        raise InputError("--dialogues and --teacher are for transformers")
    if unlabelled and not teacher:
        raise InputError("--unlabelled pairs need a --teacher to label them")
    corpus = read_corpus(dialogues, pairs, contradictions, unlabelled, bot=bot)
    if not (dialogues or pairs or contradictions or unlabelled):
        from incharacter.tasks.datasets import data_folder, load_dnli

        corpus = corpus._replace(pairs=load_dnli(data_folder(data_directory), "train").examples)
    base = base or classifier.get_default_base()
    job = create_job(base, output_directory, rank, epochs, batch_size, learning_rate, seed, limit)
    classifier.train_model(
        "nli", corpus, replace(job, frozen_layer_count=frozen_layers), teacher, gate
    )


@guard_model_directory("incharacter train nli --gate")
def gate(
    output_directory: OutputDirectory,
    pairs: Pairs = None,
    contradictions: Contradictions = None,
    base: Base = None,
    rank: Rank = 16,
    epochs: Epochs = 3,
    batch_size: BatchSize = 256,
    learning_rate: LearningRate = 1e-3,
    seed: Seed = 0,
    limit: Limit = None,
) -> None:
    """Train the encoder that selects which facts a reply is checked against."""
    corpus = read_corpus(None, pairs, contradictions, None)
    from incharacter.training.gate import train_gate

    job = create_job(
        base or STOCK_ENCODER,
        output_directory,
        rank,
        epochs,
        batch_size,
        learning_rate,
        seed,
        limit,
    )
    train_gate(corpus, job)


def calibrate(
    output_directory: Annotated[
        Path, Option("--out", metavar="DIRECTORY", help="The directory for the calibrated model.")
    ],
    input_paths: Annotated[
        list[Path] | None,
        create_files_option("--input", "Rows as for `check`, each with `contradicts`."),
    ] = None,
    false_alarms: Annotated[
        float, Option(help="The fraction of consistent replies that may be flagged.")
    ] = 0.05,
    nli: options.Nli = options.NLI,
    dialogues: Annotated[
        list[Path] | None,
        create_files_option("--dialogues", "Dialogues whose held-out split is used."),
    ] = None,
    bot: options.Bot = None,
    contradictions: Annotated[
        list[Path] | None,
        create_files_option("--contradictions", "Contradictions whose held-out split is used."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the checker's probabilities and threshold to labelled rows."""
    if not 0 < false_alarms < 1:
        raise InputError(f"--false-alarms must be a fraction, such as 0.05, not {false_alarms}")
    with _stage_calibrated_model(nli, output_directory, overwrite) as directory:
        from incharacter.nli.checker import Checker
        from incharacter.tasks.cases import read_cases
        from incharacter.training.calibrate import calibrate_checker
        from incharacter.training.validation import build_validation_cases

        cases = [case for path in input_paths or () for case in read_cases(path)]
        cases += build_validation_cases(read_corpus(dialogues, None, contradictions, None, bot=bot))
        if not cases:
            raise InputError("there are no rows to calibrate on. Give --input FILE.")
        print_json(calibrate_checker(Checker.load(nli), cases, false_alarms, directory))
    print_status(f"Done. Use it with --nli {get_model_argument(output_directory)}")


def _stage_calibrated_model(
    nli: str, output_directory: Path, overwrite: bool
) -> AbstractContextManager[Path]:
    """Return `stage_model` for a copy of the model `nli`, unless it is calibrated in place."""
    spec = resolve_model(nli, "nli")
    if output_directory.resolve() == (spec.directory or Path(spec.base)).resolve():
        require_outputs([Output(output_directory, is_directory=True)], overwrite)
        return nullcontext(output_directory)
    names = [
        str(path.relative_to(source_directory))
        for source_directory in filter(None, [spec.directory])
        for path in source_directory.rglob("*")
        if path.is_file() and path.name != CARD_FILE
    ]
    return stage_model(output_directory, overwrite, names)
