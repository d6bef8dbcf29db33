"""A transformers chat model on this machine."""

import json
import zlib
from threading import Lock
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from incharacter.core.errors import InputError, ModelError
from incharacter.generation.generator import (
    MAX_NEW_TOKENS,
    TEMPERATURE,
    Messages,
    drop_unfinished_sentence,
)
from incharacter.inference.runtime import choose_device
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import resolve_model


class LocalGenerator:
    """The transformers chat model `name`, a Hugging Face id or a directory."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        spec = resolve_model(name, "generator")
        directory = fetch_base_checkpoint(spec, complete=False)
        if not any(directory.glob("*.safetensors")):
            directory = fetch_base_checkpoint(spec)
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(directory)
            self._model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                directory,
                use_safetensors=True,
                trust_remote_code=False,
                dtype="auto" if choose_device() == "cuda" else torch.float32,
            )
        except Exception as error:  # transformers and safetensors raise different types
            raise ModelError(f"Can't load {name}: {str(error).strip().splitlines()[0]}") from None
        if not self._tokenizer.chat_template:
            raise ModelError(f"{name} has no chat template. Use an instruction-tuned model.")
        self._model.to(choose_device())
        self._lock = Lock()

    def generate(self, messages: Messages, count: int) -> list[str]:
        """Return `count` replies to `messages`. Sampling is seeded by `messages`."""
        with self._lock, torch.inference_mode():
            inputs = self._tokenize_with_truncation(messages).to(self._model.device)
            torch.manual_seed(zlib.crc32(json.dumps(messages).encode()))
            output = self._model.generate(
                **inputs,
                max_new_tokens=MAX_NEW_TOKENS,
                do_sample=True,
                temperature=TEMPERATURE,
                top_p=0.9,
                num_return_sequences=count,
            )
            new_tokens = output[:, inputs["input_ids"].shape[1] :]
            texts = self._tokenizer.batch_decode(new_tokens, skip_special_tokens=True)
        return list(map(drop_unfinished_sentence, texts))

    def _tokenize_with_truncation(self, messages: Messages) -> Any:
        """Tokenise `messages`, dropping the oldest exchanges until they fit the context.

        The system message is always kept, and the checker still sees the full history.
        """
        max_prompt_tokens = (
            getattr(self._model.config.get_text_config(), "max_position_embeddings", 2048)
            - MAX_NEW_TOKENS
        )
        while True:
            try:
                inputs = self._tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
                )
            except TemplateError as error:
                raise ModelError(
                    f"The generator's chat template failed: {error}. Use another model."
                ) from None
            if inputs["input_ids"].shape[1] <= max_prompt_tokens:
                return inputs
            if len(messages) < 4:
                raise InputError(
                    f"the persona and message exceed the generator's {max_prompt_tokens:,} tokens"
                )
            messages = [messages[0], *messages[1 + 2 * max(1, len(messages) // 8) :]]
