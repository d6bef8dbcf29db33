"""Export a generator to ONNX Runtime GenAI's format, with int8 weights."""

import shutil
from pathlib import Path

from incharacter.core.errors import ModelError
from incharacter.inference.checkpoints import load_checkpoint
from incharacter.inference.runner import PROFILE_FILE
from incharacter.io.output import write_json
from incharacter.zoo.registry import ModelSpec

_BUILDER_OPTIONS = ("prune_lm_head=true", "block_size=64", "hf_token=false")


def export_generator(spec: ModelSpec, output_directory: Path) -> None:
    """Write the graph, the tokenizer and the profile of `spec` to `output_directory`."""
    from onnxruntime_genai.models import builder

    model, tokenizer = load_checkpoint(spec)
    work_directory = output_directory / "work"
    merged_directory = work_directory / "merged"
    model.half().save_pretrained(merged_directory)
    tokenizer.save_pretrained(merged_directory)
    options = [*_BUILDER_OPTIONS, f"shared_embeddings={model.config.tie_word_embeddings}"]
    del model
    arguments = (
        None,
        str(merged_directory),
        str(output_directory),
        "int8",
        "cpu",
        str(work_directory / "cache"),
    )
    try:
        builder.create_model(*arguments, **builder.parse_extra_options(*arguments, options))
    except NotImplementedError:
        raise ModelError(
            f"ONNX Runtime GenAI does not support the architecture of {spec.base}. Train the "
            "generator from another `base`."
        ) from None
    shutil.rmtree(work_directory)
    write_json(output_directory / PROFILE_FILE, {"special_tokens": tokenizer.all_special_tokens})
