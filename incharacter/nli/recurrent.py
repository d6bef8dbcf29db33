"""ESIM and InferSent, behind the same interface as the transformers."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer

from incharacter.core.errors import ModelError
from incharacter.inference.runtime import choose_device, pad_batch
from incharacter.nli.labels import LABELS
from incharacter.nli.recurrent_networks import ARCHITECTURES, RecurrentNetwork
from incharacter.nli.word_vectors import load_vectors
from incharacter.zoo.registry import ModelSpec
from incharacter.zoo.settings import NliSettings

WEIGHTS_FILE = "network.safetensors"
_BATCH_SIZE = 64


def create_network(spec: ModelSpec[NliSettings]) -> tuple[RecurrentNetwork, Tokenizer]:
    """Return an untrained network for `spec`, with its word vectors, and its tokenizer."""
    vectors, tokenizer = load_vectors(spec)
    assert spec.settings.architecture
    network = ARCHITECTURES[spec.settings.architecture](vectors, spec.settings.hidden)
    return network.to(choose_device()), tokenizer


class RecurrentNLI:
    """An `NLIModel` that runs an ESIM or InferSent `network` in torch."""

    def __init__(
        self, spec: ModelSpec[NliSettings], network: RecurrentNetwork, tokenizer: Tokenizer
    ) -> None:
        self.spec = spec
        self._network, self._tokenizer = network.eval(), tokenizer

    @classmethod
    def load(cls, spec: ModelSpec[NliSettings]) -> RecurrentNLI:
        """Load the trained network in the directory of `spec`."""
        assert spec.directory
        network, tokenizer = create_network(spec)
        try:
            network.load_state_dict(load_file(spec.directory / WEIGHTS_FILE))
        except SafetensorError, RuntimeError:
            raise ModelError(
                f"{spec.directory / WEIGHTS_FILE} is damaged. Train it again."
            ) from None
        return cls(spec, network, tokenizer)

    @torch.inference_mode()
    def predict(
        self, pairs: Sequence[tuple[str, str]], boundary: float | None = None
    ) -> np.ndarray:
        """Return class probabilities for `pairs`. They are exact, so `boundary` is ignored."""
        encodings = self._tokenizer.encode_batch_fast(list(pairs))
        order = np.argsort([len(encoding) for encoding in encodings])
        probabilities = np.empty((len(pairs), len(LABELS)))
        for start in range(0, len(order), _BATCH_SIZE):
            rows = order[start : start + _BATCH_SIZE]
            feed = pad_batch([encodings[row] for row in rows], 0)
            inputs = {
                name: torch.from_numpy(ids).to(self._network.device) for name, ids in feed.items()
            }
            probabilities[rows] = self._network(**inputs).softmax(-1).cpu()
        return probabilities
