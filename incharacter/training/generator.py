"""The training recipe for the generator."""

import logging
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from incharacter.conversations.reader import read_dialogues
from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.errors import ModelError
from incharacter.core.messages import format_messages
from incharacter.core.text import normalize_text
from incharacter.generation import prompt
from incharacter.generation.generator import Messages
from incharacter.generation.tuned import CONTEXT_TOKENS
from incharacter.guard.reminder import add_reminder, build_reminder
from incharacter.inference.encoder import Encoder
from incharacter.training.adapters import Job, freeze_layers, save_adapted_model
from incharacter.training.checker_examples import DATA_DIRECTORY
from incharacter.training.embedding import load_stock_encoder
from incharacter.training.loop import enable_mixed_precision, fit_module
from incharacter.training.tokens import build_length_sorted_batches

logger = logging.getLogger(__name__)

_IGNORED_LABEL = -100
# The fractions of chats that show the two other shapes of prompt that the agent builds.
_REMINDER_FRACTION, _RECALL_FRACTION = 0.12, 0.25
_MIN_RELATED_COSINE = 0.45


class TokenizedChat(NamedTuple):
    """A chat's token ids, and the same ids as labels, which are ignored outside the bot's turns."""

    ids: list[int]
    labels: list[int]


def read_packaged_chats() -> list[Dialogue]:
    """Return the model-written persona chats."""
    return read_dialogues(DATA_DIRECTORY / "chats.jsonl")


def train_generator(dialogues: Sequence[Dialogue], job: Job) -> None:
    """Train a chat model to write the bot's turns of `dialogues`, with the options of `job`."""
    spec, model, tokenizer = job.prepare_model("generator")
    if not tokenizer.chat_template:
        raise ModelError(f"{job.base} has no chat template. Use an instruction-tuned model.")
    freeze_layers(model, job.frozen_layer_count)
    rng, encoder = random.Random(job.schedule.seed), load_stock_encoder()
    windows = job.sample_rows([window for d in dialogues for window in _split_into_windows(d)])
    chats = [tokenize_chat(tokenizer, _build_messages(w, encoder, rng)) for w in windows]
    if long_count := sum(len(chat.ids) > CONTEXT_TOKENS for chat in chats):
        logger.warning("%d chats were truncated to %d tokens.", long_count, CONTEXT_TOKENS)
    lengths = np.array([min(len(chat.ids), CONTEXT_TOKENS) for chat in chats])
    ids = np.zeros((len(chats), lengths.max()), np.int64)
    labels = np.full_like(ids, _IGNORED_LABEL)
    for row, (chat, length) in enumerate(zip(chats, lengths, strict=True)):
        ids[row, :length], labels[row, :length] = chat.ids[:length], chat.labels[:length]
    language_model = model.get_base_model()

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        # Padding follows the text, so causal attention needs no mask.
        inputs, targets = (
            torch.from_numpy(array[rows, : lengths[rows].max()]).to(model.device)
            for array in (ids, labels)
        )
        is_target = targets[:, 1:] != _IGNORED_LABEL
        with enable_mixed_precision():
            hidden = language_model.base_model(inputs[:, :-1], use_cache=False)[0]
            logits = language_model.get_output_embeddings()(hidden[is_target])
        loss = torch.nn.functional.cross_entropy(
            logits.float(), targets[:, 1:][is_target], reduction="sum"
        )
        return loss / is_target.sum().clamp(min=1)

    def build_batches(rng: np.random.Generator) -> list[np.ndarray]:
        return build_length_sorted_batches(lengths, job.schedule.batch_size, rng)

    fit_module(model, compute_loss, build_batches, job.schedule, job.output_directory, [labels])
    save_adapted_model(model, spec, job.output_directory)


def tokenize_chat(tokenizer: Any, messages: Messages) -> TokenizedChat:
    """Return `messages` in `tokenizer`'s chat template, labelled in the assistant's messages."""

    def render_messages(count: int, add_generation_prompt: bool) -> str:
        return str(
            tokenizer.apply_chat_template(
                messages[:count], add_generation_prompt=add_generation_prompt, tokenize=False
            )
        )

    text = render_messages(len(messages), False)
    is_target = np.zeros(len(text) + 1, bool)
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            end = len(render_messages(index + 1, False).rstrip())
            is_target[len(render_messages(index, True)) : end] = True
    encoding = tokenizer(text, add_special_tokens=False).encodings[0]
    labels = [
        token_id if is_target[start] else _IGNORED_LABEL
        for token_id, (start, _) in zip(encoding.ids, encoding.offsets, strict=True)
    ]
    return TokenizedChat(encoding.ids, labels)


def _split_into_windows(dialogue: Dialogue) -> Iterator[Dialogue]:
    """Yield runs of turns of `dialogue` that fit a prompt and have a reply.

    Where the speakers are only numbered, each is the bot in turn.
    """
    for side in (dialogue,) if dialogue.named_roles else (dialogue, dialogue.swap_speakers()):
        turns = [turn for turn in side.turns if turn.text.strip()]
        for start in range(0, len(turns), prompt.RECENT_TURN_COUNT):
            window = tuple(turns[start : start + prompt.RECENT_TURN_COUNT])
            if any(turn.speaker == "bot" for turn in window):
                yield Dialogue(window, side.persona)


def _build_messages(dialogue: Dialogue, encoder: Encoder, rng: random.Random) -> Messages:
    """Return `dialogue` as a prompt, at times with a retry's reminder or with a recalled fact."""
    facts = list(prompt.split_facts(dialogue.persona))
    facts = facts[: prompt.count_leading_facts(facts)]
    messages = format_messages(dialogue.turns)
    draw = rng.random()
    if draw < _REMINDER_FRACTION + _RECALL_FRACTION and (
        first_uses := _find_first_uses(facts, dialogue.turns, encoder)
    ):
        fact, index = rng.choice(first_uses)
        if draw < _REMINDER_FRACTION:
            reminder = build_reminder([fact], rng.choice((1, 2)), is_continuation=False)
            messages[:index] = add_reminder(messages[:index], reminder)
        else:
            facts.remove(fact)
            messages.insert(index - 1, prompt.format_recalled_facts([fact]))
    return [prompt.format_system_message(facts), *messages]


def _find_first_uses(
    facts: Sequence[str], turns: Sequence[Turn], encoder: Encoder
) -> list[tuple[str, int]]:
    """Return each of `facts` that a reply in `turns` is about, with the first such index."""
    indices = [index for index, turn in enumerate(turns) if index and turn.speaker == "bot"]
    texts = [*facts, *(turns[index].text for index in indices)]
    vectors = encoder.encode([normalize_text(text) for text in texts])
    is_related = vectors[: len(facts)] @ vectors[len(facts) :].T >= _MIN_RELATED_COSINE
    return [
        (fact, indices[row.argmax()])
        for fact, row in zip(facts, is_related, strict=True)
        if row.any()
    ]
