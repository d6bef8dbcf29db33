"""`incharacter train generator`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from incharacter.cli import options
from incharacter.cli.train.model_directory import guard_model_directory
from incharacter.cli.train.shared import (
    Base,
    Dialogues,
    Epochs,
    FrozenLayers,
    LearningRate,
    Limit,
    OutputDirectory,
    Rank,
    Seed,
    create_job,
    read_corpus,
)
from incharacter.zoo.registry import DEFAULT_GENERATOR


@guard_model_directory("--generator")
def generator(
    output_directory: OutputDirectory,
    dialogues: Dialogues = None,
    bot: options.Bot = None,
    base: Base = None,
    rank: Rank = 16,
    frozen_layers: FrozenLayers = 0,
    epochs: Epochs = 1,
    batch_size: Annotated[int, Option(min=1, help="Chats per step.")] = 2,
    learning_rate: LearningRate = 4e-4,
    seed: Seed = 0,
    limit: Limit = None,
) -> None:
    """Train a chat model to write the bot's turns. With no files, train it on the packaged chats.

    By default it continues from the packaged generator.
    """
    chats = read_corpus(dialogues, None, None, None, bot=bot).dialogues
    from incharacter.training.generator import read_packaged_chats, train_generator

    base = base or DEFAULT_GENERATOR
    job = create_job(base, output_directory, rank, epochs, batch_size, learning_rate, seed, limit)
    train_generator(
        chats if dialogues else read_packaged_chats(),
        replace(job, frozen_layer_count=frozen_layers),
    )
