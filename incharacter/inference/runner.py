"""Run a transformer: with ONNX Runtime on the CPU, or with torch on a GPU."""

import json
import logging
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np
from tokenizers import Encoding, Tokenizer

from incharacter.core.cache import (
    compute_content_key,
    compute_file_digest,
    get_or_build_cache_entry,
)
from incharacter.core.errors import ModelError
from incharacter.core.preemption import allow_preemption
from incharacter.core.progress import track_progress
from incharacter.inference.runtime import (
    Feed,
    choose_device,
    get_int8_weight_range,
    open_session,
    pad_batch,
)
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import ModelSpec

logger = logging.getLogger(__name__)

FP32_FILE, INT8_FILE, TOKENIZER_FILE = "fp32.onnx", "int8.onnx", "tokenizer.json"
PROFILE_FILE, FAILURE_FILE = "profile.json", "failure.txt"
_EXPORT_VERSION = 1  # increment whenever the exported graphs change
# Components that load the same model, such as a study's systems, share one runner.
_LOADED_RUNNERS: WeakValueDictionary[Path, ModelRunner] = WeakValueDictionary()


class Backend(Protocol):
    """A loaded model with a fast, approximate path and an exact one."""

    tokenizer: Tokenizer
    pad_id: int
    labels: list[str]
    max_batch_tokens: int
    fast_path_error: float
    """The 90th percentile of the fast output's deviation from the exact output."""

    def run(self, feed: Feed, exact: bool) -> np.ndarray:
        """Return the model's output for `feed`, in fp32 if `exact`."""


class ModelRunner:
    """Tokenise and batch input for a `backend`. `fingerprint` identifies the weights."""

    def __init__(self, backend: Backend, fingerprint: str) -> None:
        self.backend = backend
        self.fingerprint = fingerprint

    @classmethod
    def load(cls, spec: ModelSpec) -> ModelRunner:
        """Load the model of `spec` on the selected device, exporting it to ONNX if necessary."""
        fingerprint = compute_fingerprint(spec)
        if choose_device() == "cuda":
            from incharacter.inference.cuda import TorchBackend

            return cls(TorchBackend(spec, "cuda"), fingerprint)
        directory = get_or_build_export(spec, fingerprint)
        return _LOADED_RUNNERS.get(directory) or _LOADED_RUNNERS.setdefault(
            directory, cls(OnnxBackend(directory), fingerprint)
        )

    def tokenize_windows(self, inputs: Sequence[Any]) -> tuple[list[Encoding], np.ndarray]:
        """Tokenise `inputs`, texts or pairs, and return the windows and their start indices.

        Input i has the windows from `starts[i]` to the next start.
        """
        encodings: list[Encoding] = []
        starts = []
        tokenizer = self.backend.tokenizer
        for model_input, encoding in zip(
            inputs, tokenizer.encode_batch_fast(list(inputs)), strict=True
        ):
            if encoding.overflowing:  # the fast call gives overflow windows only segment id 0
                (encoding,) = tokenizer.encode_batch([model_input])
            starts.append(len(encodings))
            encodings += [encoding, *encoding.overflowing]
        return encodings, np.array(starts)

    def run(self, encodings: Sequence[Encoding], exact: bool = False) -> np.ndarray:
        """Return one output row for each of `encodings`, in order, in fp32 if `exact`."""
        order = sorted(range(len(encodings)), key=lambda index: -len(encodings[index]))
        batches = list(self._split_into_batches([encodings[index] for index in order]))
        outputs = []
        for batch in track_progress(batches, "Running the model") if len(batches) > 40 else batches:
            allow_preemption()
            outputs.append(self.backend.run(pad_batch(batch, self.backend.pad_id), exact))
        return np.concatenate(outputs)[np.argsort(order)]

    def _split_into_batches(self, sorted_encodings: list[Encoding]) -> Iterator[list[Encoding]]:
        start = 0
        while start < len(sorted_encodings):
            batch_size = max(1, self.backend.max_batch_tokens // len(sorted_encodings[start]))
            yield sorted_encodings[start : start + batch_size]
            start += batch_size


class OnnxBackend:
    """Run the int8 and fp32 graphs that were exported to `directory`."""

    max_batch_tokens = 768  # above this, activations exceed the CPU cache

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        profile = json.loads((directory / PROFILE_FILE).read_bytes())
        self.pad_id: int = profile["pad_id"]
        self.labels: list[str] = profile["labels"]
        self.fast_path_error: float = profile["error"]
        self.tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
        self._int8_session = open_session(directory / INT8_FILE)

    @cached_property
    def _fp32_session(self) -> Any:
        return open_session(self._directory / FP32_FILE, memory_mapped=True)

    def run(self, feed: Feed, exact: bool) -> np.ndarray:
        """Return the output for `feed`, from the fp32 graph if `exact` and otherwise from int8."""
        return np.asarray((self._fp32_session if exact else self._int8_session).run(None, feed)[0])


def compute_fingerprint(spec: ModelSpec) -> str:
    """Return a key that changes whenever the weights of `spec` do."""
    files = sorted(spec.directory.glob("*.safetensors")) if spec.directory else []
    files += spec.adapter_directory.glob("adapter_config.json") if spec.adapter_directory else []
    if Path(spec.base).is_absolute():
        files += sorted(path for path in fetch_base_checkpoint(spec).iterdir() if path.is_file())
        revision = None
    else:
        revision = spec.revision or fetch_base_checkpoint(spec, complete=False).name
    return compute_content_key(
        spec.is_encoder, revision, [compute_file_digest(path) for path in files]
    )


def get_or_build_export(spec: ModelSpec, fingerprint: str) -> Path:
    """Return the cache directory of the export of `spec`, whose weights have `fingerprint`."""
    key = compute_content_key(
        fingerprint, _EXPORT_VERSION, get_int8_weight_range(), version("onnxruntime")
    )
    return get_or_build_cache_entry("onnx", key, lambda path: _export_in_subprocess(spec, path))


def _export_in_subprocess(spec: ModelSpec, directory: Path) -> None:
    fetch_base_checkpoint(spec)  # in this process, so that the download progress is visible
    logger.info(
        "Preparing %s for this processor. This happens once, and takes up to a minute.", spec.name
    )
    serialized_spec = json.dumps([spec.to_json(), spec.name, spec.directory], default=str)
    process = subprocess.run(
        [sys.executable, "-P", "-m", "incharacter.inference.export", serialized_spec, directory],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if (directory / FAILURE_FILE).exists():
        raise ModelError((directory / FAILURE_FILE).read_text(encoding="utf-8"))
    if process.returncode:
        cause = process.stderr.strip().rpartition("\n")[2] or "the exporter was killed"
        raise ModelError(
            f"Can't export {spec.name} to ONNX: {cause}. Free some memory and disk space, or use "
            "another model."
        )
