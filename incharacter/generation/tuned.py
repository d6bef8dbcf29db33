"""A generator from the zoo or from `train generator`, run in int8 by ONNX Runtime GenAI."""

import json
import re
import zlib
from functools import cached_property
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from incharacter.generation.generator import (
    MAX_NEW_TOKENS,
    TEMPERATURE,
    Messages,
    drop_unfinished_sentence,
)
from incharacter.inference.runner import PROFILE_FILE, compute_fingerprint, get_or_build_export
from incharacter.inference.runtime import get_thread_count
from incharacter.zoo.registry import ModelSpec

CONTEXT_TOKENS = 1536
_MAX_CACHE_COUNT = 2  # one takes 125 MB for the packaged model
_PREFILL_TOKENS = 64  # the library holds the GIL during a call, so no call may be long
_TOP_K = 20
_LOADED_GENERATORS: WeakValueDictionary[Path, TunedGenerator] = WeakValueDictionary()


class _AttentionCache:
    """The state of a GenAI `generator`, and the token ids that it holds."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        self.token_ids: list[int] = []

    def count_shared_tokens(self, token_ids: list[int]) -> int:
        """Return the length of the prefix of `token_ids` that is cached."""
        count = min(len(self.token_ids), len(token_ids))
        return next((i for i in range(count) if self.token_ids[i] != token_ids[i]), count)

    def compute_next_logits(self, token_ids: list[int]) -> np.ndarray:
        """Return the logits that follow `token_ids`, running only the uncached tokens."""
        shared_count = self.count_shared_tokens(token_ids[:-1])
        if shared_count < len(self.token_ids):
            self._generator.rewind_to(shared_count)
            del self.token_ids[shared_count:]
        for batch in batched(token_ids[shared_count:], _PREFILL_TOKENS, strict=False):
            self._generator.append_tokens(np.array(batch, np.int32))
            self.token_ids += batch
        return np.asarray(self._generator.get_logits()[0, -1])


class TunedGenerator:
    """The model that was exported to `directory`. It is loaded when it first generates."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        special_tokens = json.loads((directory / PROFILE_FILE).read_bytes())["special_tokens"]
        # In a message, these would end a turn or the whole prompt.
        self._control_pattern = re.compile("|".join([*map(re.escape, special_tokens), "\0"]))
        self._caches: list[_AttentionCache] = []  # the most recently used is last
        self._lock = Lock()

    @classmethod
    def load(cls, spec: ModelSpec) -> TunedGenerator:
        """Return the generator of `spec`, exporting it if necessary. Callers share one."""
        directory = get_or_build_export(spec, compute_fingerprint(spec))
        return _LOADED_GENERATORS.setdefault(directory, cls(directory))

    def generate(self, messages: Messages, count: int) -> list[str]:
        """Return the likeliest reply to `messages`, and `count` - 1 samples that they seed.

        Return none if the first and the last message alone exceed the context.
        """
        with self._lock:
            if not (prompt_ids := self._tokenize_within_context(messages)):
                return []
            cache = self._select_cache(prompt_ids)
            rng = np.random.default_rng(zlib.crc32(np.array(prompt_ids).tobytes()))
            return [self._decode(cache, prompt_ids, rng if i else None) for i in range(count)]

    @cached_property
    def _model(self) -> Any:
        import onnxruntime_genai

        options = {
            "intra_op_num_threads": get_thread_count(),
            "session.force_spinning_stop": "1",  # the other models share the cores
        }
        config = onnxruntime_genai.Config(str(self._directory))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
        return onnxruntime_genai.Model(config)

    @cached_property
    def _tokenizer(self) -> Any:
        import onnxruntime_genai

        return onnxruntime_genai.Tokenizer(self._model)

    def _tokenize_within_context(self, messages: Messages) -> list[int]:
        """Tokenise `messages`, without the oldest turns if they do not fit."""
        escaped = [
            m
            | {
                "content": self._control_pattern.sub(" ", m["content"])
                .encode(errors="replace")
                .decode()
            }
            for m in messages
        ]
        for start in range(1, max(len(escaped), 2)):
            kept = json.dumps([escaped[0], *escaped[start:]])
            text = self._tokenizer.apply_chat_template(kept, add_generation_prompt=True)
            if len(token_ids := self._tokenizer.encode(text)) < CONTEXT_TOKENS - MAX_NEW_TOKENS:
                return list(token_ids.tolist())
        return []

    def _select_cache(self, prompt_ids: list[int]) -> _AttentionCache:
        """Return the cache of this conversation, or else a new one or the least recently used."""
        import onnxruntime_genai

        best = max(self._caches, key=lambda c: c.count_shared_tokens(prompt_ids), default=None)
        if best is None or 2 * best.count_shared_tokens(prompt_ids) < len(best.token_ids):
            if len(self._caches) < _MAX_CACHE_COUNT:
                parameters = onnxruntime_genai.GeneratorParams(self._model)
                parameters.set_search_options(max_length=CONTEXT_TOKENS)
                generator = onnxruntime_genai.Generator(self._model, parameters)
                self._caches.insert(0, _AttentionCache(generator))
            best = self._caches[0]
        self._caches.remove(best)
        self._caches.append(best)
        return best

    def _decode(
        self, cache: _AttentionCache, prompt_ids: list[int], rng: np.random.Generator | None
    ) -> str:
        """Return the reply that follows `prompt_ids`: sampled with `rng`, or else greedy."""
        end_ids, reply_ids = set(self._tokenizer.eos_token_ids), list[int]()
        while len(reply_ids) < MAX_NEW_TOKENS:
            token_id = _choose_token(cache.compute_next_logits(prompt_ids + reply_ids), rng)
            if token_id in end_ids:
                break
            reply_ids.append(token_id)
        text = str(self._tokenizer.decode(np.array(reply_ids, np.int32))) if reply_ids else ""
        return drop_unfinished_sentence(text) if len(reply_ids) == MAX_NEW_TOKENS else text.strip()


def _choose_token(logits: np.ndarray, rng: np.random.Generator | None) -> int:
    if rng is None:
        return int(logits.argmax())
    top_ids = np.argpartition(logits, -_TOP_K)[-_TOP_K:]
    return int(top_ids[np.argmax(logits[top_ids] / TEMPERATURE + rng.gumbel(size=_TOP_K))])
