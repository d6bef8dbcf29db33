"""The GPU back end: the packed torch module, in half precision or in fp32."""

import numpy as np
import torch

from incharacter.inference.checkpoints import (
    InferenceModule,
    build_tokenizer_profile,
    load_checkpoint,
)
from incharacter.inference.runtime import INPUT_NAMES, Feed
from incharacter.zoo.registry import ModelSpec


class TorchBackend:
    """Run the model of `spec` in torch on `device`."""

    max_batch_tokens = 32_768
    fast_path_error = 0.02

    def __init__(self, spec: ModelSpec, device: str) -> None:
        model, tokenizer = load_checkpoint(spec)
        self.tokenizer, profile = build_tokenizer_profile(model, tokenizer)
        self.pad_id: int = profile["pad_id"]
        self.labels: list[str] = profile["labels"]
        self._device = device
        self._module = InferenceModule(model, spec.is_encoder).eval().to(device)

    def run(self, feed: Feed, exact: bool) -> np.ndarray:
        """Return the output for `feed`, in fp32 if `exact` and otherwise in half precision."""
        inputs = [torch.from_numpy(feed[name]).to(self._device) for name in INPUT_NAMES]
        with torch.inference_mode(), torch.autocast(self._device, torch.half, enabled=not exact):
            return np.asarray(self._module(*inputs).float().cpu())
