"""`incharacter train reasoner` and `coherence`: the models that read the dialogue."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from incharacter.cli import options
from incharacter.cli.train.model_directory import guard_model_directory
from incharacter.cli.train.shared import (
    Architecture,
    Base,
    BatchSize,
    ClassifierOptions,
    Contradictions,
    Dialogues,
    Epochs,
    Glove,
    Hidden,
    LearningRate,
    Limit,
    OutputDirectory,
    Rank,
    Seed,
    create_job,
    read_corpus,
)
from incharacter.zoo.registry import DEFAULT_NLI, resolve_model


class Form(StrEnum):
    """The values of `--form`."""

    multi_choice = "multi-choice"
    individual = "individual"


@guard_model_directory("--reasoner")
def reasoner(
    output_directory: OutputDirectory,
    form: Annotated[
        Form, Option(help="Train on a question's four options together, or on each alone.")
    ] = Form.multi_choice,
    plus: Annotated[
        bool, Option("--plus", help="Train on MuTual plus too, which has safe replies.")
    ] = False,
    base: Base = None,
    rank: Rank = 16,
    epochs: Epochs = 3,
    batch_size: BatchSize = 8,
    learning_rate: LearningRate = 3e-4,
    seed: Seed = 0,
    limit: Limit = None,
    data_directory: options.Data = None,
) -> None:
    """Train a model to select the logical reply, on MuTual."""
    from incharacter.tasks.datasets import data_folder, load_mutual
    from incharacter.tasks.mutual import exclude_shared_dialogues

    directory = data_folder(data_directory)
    examples = [
        example
        for is_plus in {False, plus}
        for example in load_mutual(directory, "train", is_plus).examples
    ]
    examples = exclude_shared_dialogues(load_mutual(directory, "dev").examples, examples)
    from incharacter.training.reasoner import train_reasoner

    base = base or resolve_model(DEFAULT_NLI, "nli").base
    job = create_job(base, output_directory, rank, epochs, batch_size, learning_rate, seed, limit)
    train_reasoner(examples, job, form == Form.multi_choice, plus)


@guard_model_directory("--model")
def coherence(
    output_directory: OutputDirectory,
    dialogues: Dialogues = None,
    bot: options.Bot = None,
    contradictions: Contradictions = None,
    architecture: Architecture = Architecture.transformer,
    base: Base = None,
    glove: Glove = None,
    hidden: Hidden = 300,
    rank: Rank = 16,
    epochs: Epochs = 2,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = 4e-4,
    seed: Seed = 0,
    limit: Limit = None,
    data_directory: options.Data = None,
) -> None:
    """Build InferConvAI from dialogues, by default ConvAI2's, and train an entailment model."""
    classifier = ClassifierOptions(architecture, hidden, glove).require_valid()
    corpus = read_corpus(dialogues, None, contradictions, None, bot=bot)
    if not dialogues:
        from incharacter.tasks.datasets import data_folder, load_convai2_episodes

        episodes = load_convai2_episodes(data_folder(data_directory), "train").examples
        corpus = corpus._replace(dialogues=[episode.to_dialogue() for episode in episodes])
    from incharacter.training.coherence import build_coherence_corpus

    base = base or classifier.get_default_base()
    job = create_job(base, output_directory, rank, epochs, batch_size, learning_rate, seed, limit)
    classifier.train_model("coherence", build_coherence_corpus(corpus, seed), job)
