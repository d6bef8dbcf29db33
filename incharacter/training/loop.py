"""The training loop that every recipe shares: seeded, resumable, and on the GPU if there is one."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from incharacter.core.cache import compute_content_key
from incharacter.core.errors import InputError
from incharacter.core.progress import track_progress
from incharacter.inference.runtime import choose_device
from incharacter.io.output import write_atomically

logger = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"
_WARMUP_FRACTION = 0.06


@dataclass(frozen=True)
class Schedule:
    """The optimisation hyperparameters, and the interval between checkpoints."""

    epochs: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    checkpoint_seconds: float = 60


def enable_mixed_precision() -> AbstractContextManager[Any]:
    """Return a context that autocasts to bfloat16 if the hardware supports it natively."""
    device = choose_device()
    is_supported = (
        torch.cuda.is_bf16_supported()
        if device == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device, torch.bfloat16, enabled=is_supported)


def fit_module(
    module: torch.nn.Module,
    compute_loss: Callable[[np.ndarray], torch.Tensor],
    build_batches: Callable[[np.random.Generator], Sequence[np.ndarray]],
    schedule: Schedule,
    output_directory: Path,
    training_data: Iterable[np.ndarray],
    before_step: Callable[[int], None] = lambda step: None,
) -> None:
    """Train `module`, resuming from the checkpoint in `output_directory` if there is one.

    Args:
        module: The module whose trainable parameters are optimised.
        compute_loss: Returns the loss for a batch of row indices.
        build_batches: Returns one epoch's batches of row indices.
        schedule: The optimisation hyperparameters.
        output_directory: The directory of the checkpoint.
        training_data: Arrays that identify the data, so that a run never resumes on other data.
        before_step: Called with the step index before each step.
    """
    rng = np.random.default_rng(schedule.seed)
    batches = [batch for _ in range(schedule.epochs) for batch in build_batches(rng)]
    trainable = {
        name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad
    }
    optimizer = torch.optim.AdamW(trainable.values(), weight_decay=0.01, fused=True)
    digests = [
        hashlib.sha256(np.ascontiguousarray(part).data).hexdigest() for part in training_data
    ]
    shapes = [(name, list(parameter.shape)) for name, parameter in trainable.items()]
    frozen = (
        tensor for tensor in (*module.parameters(), *module.buffers()) if not tensor.requires_grad
    )
    run_identity = {
        "run": compute_content_key(astuple(schedule)[:4], digests, shapes),
        "base": _hash_weights(frozen),
        "start": _hash_weights(trainable.values()),
    }
    checkpoint_path = output_directory / CHECKPOINT_FILE
    first_step = (
        _restore_checkpoint(checkpoint_path, run_identity, trainable, optimizer)
        if checkpoint_path.exists()
        else 0
    )
    saved_at, losses = time.monotonic(), []
    module.train()
    for step in track_progress(range(first_step, len(batches)), "Training"):
        torch.manual_seed(schedule.seed * 1_000_003 + step)  # makes resuming deterministic
        warmup, decay = (step + 1) / (_WARMUP_FRACTION * len(batches)), 1 - step / len(batches)
        optimizer.param_groups[0]["lr"] = schedule.learning_rate * min(warmup, decay)
        before_step(step)
        loss = compute_loss(batches[step])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trainable.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
        if time.monotonic() - saved_at >= schedule.checkpoint_seconds:
            _require_finite(trainable.values())
            _save_checkpoint(checkpoint_path, run_identity, step + 1, trainable, optimizer)
            logger.info(
                "step %s of %s: loss %.3f",
                f"{step + 1:,}",
                f"{len(batches):,}",
                torch.stack(losses).mean(),
            )
            saved_at, losses = time.monotonic(), []
    _require_finite(trainable.values())
    module.eval()


def _hash_weights(tensors: Iterable[torch.Tensor]) -> str:
    """Return a digest of `tensors`, to distinguish models with equal shapes and tokenizers."""
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _require_finite(weights: Iterable[torch.Tensor]) -> None:
    if not all(weight.isfinite().all() for weight in weights):
        raise InputError("training diverged. Start again with a lower `learning_rate`.")


def _save_checkpoint(
    path: Path,
    run_identity: dict[str, str],
    step: int,
    trainable: dict[str, Any],
    optimizer: torch.optim.Optimizer,
) -> None:
    tensors = {f"weights/{name}": parameter.detach() for name, parameter in trainable.items()}
    for name, parameter in trainable.items():
        tensors |= {f"{part}/{name}": state for part, state in optimizer.state[parameter].items()}
    with write_atomically(path) as temporary_path:
        save_file(tensors, temporary_path, run_identity | {"step": str(step)})


def _restore_checkpoint(
    path: Path,
    run_identity: dict[str, str],
    trainable: dict[str, Any],
    optimizer: torch.optim.Optimizer,
) -> int:
    """Load the checkpoint at `path` into `trainable` and `optimizer`, and return its step."""
    try:
        with safe_open(path, "pt") as checkpoint:
            metadata = checkpoint.metadata()
        step = int(metadata.pop("step"))
    except Exception:  # safetensors raises a different type for each kind of corruption
        raise InputError(f"{path} is damaged. Delete it to start again.") from None
    if metadata != run_identity:
        raise InputError(
            f"{path} is from a run with other data or options. Repeat that run's command to "
            "resume it, or choose another `output_directory`."
        )
    for key, tensor in load_file(path).items():
        part, _, name = key.partition("/")
        if part == "weights":
            trainable[name].data.copy_(tensor)
        else:
            optimizer.state[trainable[name]][part] = tensor.to(trainable[name].device)
    logger.info("Resuming from step %s.", f"{step:,}")
    return step
