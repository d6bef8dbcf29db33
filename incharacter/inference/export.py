"""Export a model to ONNX, in fp32 and int8, and measure the int8 error.

This runs as a child process, so that torch and its memory are released before a chat starts.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from incharacter.core.errors import InCharacterError, ModelError
from incharacter.inference.checkpoints import (
    InferenceModule,
    build_tokenizer_profile,
    load_checkpoint,
)
from incharacter.inference.generator_export import export_generator
from incharacter.inference.quantize import quantize_model
from incharacter.inference.runner import (
    FAILURE_FILE,
    FP32_FILE,
    INT8_FILE,
    PROFILE_FILE,
    TOKENIZER_FILE,
)
from incharacter.inference.runtime import (
    INPUT_NAMES,
    Feed,
    get_int8_weight_range,
    open_session,
    pad_batch,
)
from incharacter.io.output import write_json
from incharacter.io.tables import read_table_rows
from incharacter.zoo.registry import ModelSpec

_SAMPLES_FILE = Path(__file__).with_name("calibration.tsv")


def export_model(spec: ModelSpec, output_directory: Path) -> None:
    """Write the ONNX graphs, the tokenizer and the profile of `spec` to `output_directory`."""
    model, wrapped_tokenizer = load_checkpoint(spec)
    tokenizer, profile = build_tokenizer_profile(model, wrapped_tokenizer)
    tokenizer.save(str(output_directory / TOKENIZER_FILE))
    calibration_feed, validation_feed = _load_sample_batches(
        tokenizer, profile["pad_id"], spec.is_encoder
    )
    module = InferenceModule(model, spec.is_encoder).eval()
    torch.onnx.export(
        module,
        tuple(torch.from_numpy(calibration_feed[name]) for name in INPUT_NAMES),
        output_directory / FP32_FILE,
        input_names=INPUT_NAMES,
        dynamic_shapes={name: {0: "batch", 1: "tokens"} for name in INPUT_NAMES},
        opset_version=20,
        verbose=False,
    )
    # The model's own forward pass, on shapes that the export did not see, is the reference.
    module.packed = None
    with torch.no_grad():
        expected = module(
            *(torch.from_numpy(validation_feed[name]) for name in INPUT_NAMES)
        ).numpy()
    del module, model
    if not np.allclose(
        _run_onnx_model(output_directory / FP32_FILE, validation_feed), expected, atol=1e-2
    ):
        raise ModelError(
            f"{spec.name} gives different outputs in ONNX than in torch. Use another model."
        )
    quantize_model(
        output_directory / FP32_FILE,
        output_directory / INT8_FILE,
        calibration_feed,
        get_int8_weight_range(),
    )
    error = _run_onnx_model(output_directory / INT8_FILE, validation_feed) - expected
    error_magnitudes = np.linalg.norm(error, axis=1) if spec.is_encoder else np.ptp(error, axis=1)
    write_json(
        output_directory / PROFILE_FILE,
        profile | {"error": float(np.quantile(error_magnitudes, 0.9))},
    )


def _load_sample_batches(tokenizer: Tokenizer, pad_id: int, is_encoder: bool) -> tuple[Feed, Feed]:
    columns = ("premise", "hypothesis")
    pairs = list(
        read_table_rows(_SAMPLES_FILE, lambda row: (row[columns[0]], row[columns[1]]), [columns])
    )
    samples: list[Any] = [text for pair in pairs for text in pair] if is_encoder else pairs
    encodings = tokenizer.encode_batch(samples)
    middle = len(encodings) // 2 + 1
    return pad_batch(encodings[:middle], pad_id), pad_batch(encodings[middle:], pad_id)


def _run_onnx_model(path: Path, feed: Feed) -> np.ndarray:
    return np.asarray(open_session(path, memory_mapped=True).run(None, feed)[0])


def _main(serialized_spec: str, output_directory: Path) -> None:
    spec_json, name, model_directory = json.loads(serialized_spec)
    spec = ModelSpec.from_json(spec_json, name, model_directory and Path(model_directory))
    export = export_generator if spec.kind == "generator" else export_model
    try:
        export(spec, output_directory)
    except (InCharacterError, OSError) as error:
        (output_directory / FAILURE_FILE).write_text(str(error), encoding="utf-8")
        sys.exit(1)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]))
