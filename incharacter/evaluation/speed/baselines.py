"""The standard fp32 torch implementations that the optimized code is compared with."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

from incharacter.agents.memory_network import format_context
from incharacter.core.progress import track_progress
from incharacter.inference.checkpoints import get_label_names, get_max_tokens, load_checkpoint
from incharacter.inference.runtime import choose_device, get_thread_count
from incharacter.nli.labels import get_label_columns
from incharacter.tasks.examples import RankingExample
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import ModelSpec

Pairs = Sequence[tuple[str, str]]
_BATCH_SIZE = 32  # CrossEncoder's default


def _configure_torch() -> str:
    """Give torch the optimized code's thread count, and return its device."""
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(get_thread_count())
    return choose_device()


class CrossEncoderBaseline:
    """The NLI checkpoint `spec`, run by sentence-transformers' `CrossEncoder`."""

    def __init__(self, spec: ModelSpec) -> None:
        self._model = CrossEncoder(
            str(fetch_base_checkpoint(spec)),
            device=_configure_torch(),
            model_kwargs={"dtype": torch.float32, "use_safetensors": True},
        )
        self._columns = get_label_columns(get_label_names(self._model), spec.name)

    def predict_labels(self, pairs: Pairs) -> np.ndarray:
        """Return the index in `LABELS` of the predicted label of each of `pairs`."""
        if not pairs:
            return np.empty(0, int)
        logits = self._model.predict(list(pairs), show_progress_bar=False)
        return np.asarray(logits[:, self._columns].argmax(1))


class SentenceTransformerLoop:
    """Encode each turn's context and candidates, and sort by cosine."""

    def __init__(self, spec: ModelSpec) -> None:
        # Without the adapter, which once merged changes the weights but not the work.
        self._model = SentenceTransformer(
            str(fetch_base_checkpoint(spec)), device=_configure_torch()
        )

    def rank(self, examples: Sequence[RankingExample]) -> list[np.ndarray]:
        """Return the candidate indices of each of `examples`, in descending order of cosine."""
        orders = []
        for example in examples:
            texts = [format_context(example.history), *example.candidates]
            vectors = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
            orders.append(np.argsort(-(vectors[1:] @ vectors[0])))
        return orders


def predict_fp32_labels(spec: ModelSpec, pairs: Pairs) -> np.ndarray:
    """Return the labels that `spec` gives `pairs` before packing, export and quantization."""
    device = _configure_torch()
    model, tokenizer = load_checkpoint(spec)
    model.to(device)
    columns = get_label_columns(get_label_names(model), spec.name)
    order = np.argsort([len(premise) + len(hypothesis) for premise, hypothesis in pairs])
    labels = np.empty(len(pairs), int)
    for start in track_progress(range(0, len(pairs), _BATCH_SIZE), f"Running {spec.name} in fp32"):
        rows = order[start : start + _BATCH_SIZE]
        inputs = tokenizer(
            *map(list, zip(*(pairs[row] for row in rows.tolist()), strict=True)),
            padding=True,
            truncation=True,
            max_length=get_max_tokens(model, tokenizer),
            return_tensors="pt",
        )
        with torch.inference_mode():
            labels[rows] = model(**inputs.to(device)).logits[:, columns].argmax(1).cpu().numpy()
    return labels
