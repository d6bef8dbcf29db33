"""What the CPU and GPU back ends share: batches of token ids, sessions, the device."""

import os
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding

from incharacter.core.errors import InputError

type Feed = dict[str, np.ndarray]
INPUT_NAMES = ("input_ids", "token_type_ids", "attention_mask")
_MAX_THREADS = 8  # a chat's batches are too small to gain from more


def pad_batch(encodings: Sequence[Encoding], pad_id: int) -> Feed:
    """Return `encodings` as the model's input arrays, padded with `pad_id` to equal length."""
    shape = (len(encodings), max(map(len, encodings)))
    ids, segments, mask = np.full(shape, pad_id, np.int64), *np.zeros((2, *shape), np.int64)
    for row, encoding in enumerate(encodings):
        end = len(encoding)
        ids[row, :end], segments[row, :end], mask[row, :end] = encoding.ids, encoding.type_ids, 1
    return dict(zip(INPUT_NAMES, (ids, segments, mask), strict=True))


def get_thread_count() -> int:
    """Return INCHARACTER_THREADS or, by default, the usable core count up to `_MAX_THREADS`."""
    core_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    return int(os.environ.get("INCHARACTER_THREADS") or min(core_count or 1, _MAX_THREADS))


def open_session(path: Path, memory_mapped: bool = False) -> Any:
    """Open an ONNX Runtime session for the graph at `path`.

    With `memory_mapped`, weights are not prepacked: the session opens faster and runs slower.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_thread_count()
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # shapes differ in nearly every call
    # Sessions share the cores, so their threads must stop spinning when a call returns.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.disable_prepacking", str(int(memory_mapped)))
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@cache
def get_int8_weight_range() -> int:
    """Return the maximum magnitude of an int8 weight on this CPU.

    x86 without VNNI adds int8 products in 16 bits, where full-range weights overflow.
    """
    from numpy._core._multiarray_umath import __cpu_features__ as features

    return 63 if features.get("SSE2") and not features.get("AVX512VNNI") else 127


def choose_device() -> str:
    """Return "cpu" or "cuda", according to INCHARACTER_DEVICE and the available hardware."""
    device = os.environ.get("INCHARACTER_DEVICE", "auto").lower()
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"INCHARACTER_DEVICE is {device}. Set it to auto, cpu or cuda.")
    # Importing torch takes seconds, so skip it unless NVIDIA's driver is installed.
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("INCHARACTER_DEVICE is cuda, but torch sees no GPU. Set it to cpu.")
    return "cuda" if torch.cuda.is_available() else "cpu"
