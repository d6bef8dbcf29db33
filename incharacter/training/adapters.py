"""Add a LoRA adapter to a base checkpoint, and save it as a model directory."""

import copy
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import save_file

from incharacter.core.errors import InputError, ModelError
from incharacter.inference.checkpoints import load_checkpoint
from incharacter.inference.runtime import choose_device
from incharacter.io.output import write_atomically
from incharacter.nli.labels import has_nli_labels
from incharacter.training.loop import CHECKPOINT_FILE, Schedule, enable_mixed_precision
from incharacter.zoo.hub import fetch_base_checkpoint, read_label_names
from incharacter.zoo.registry import ADAPTER_FILE, ModelSpec, require_no_model, resolve_model
from incharacter.zoo.settings import ModelKind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """The options that every recipe takes.

    Args:
        base: The Hugging Face id, directory or zoo name of the model to start from.
        output_directory: The directory for the model and its checkpoint.
        rank: The rank of a new LoRA adapter.
        schedule: The optimisation hyperparameters.
        limit: The maximum number of training rows. None for no limit.
        frozen_layer_count: The number of lowest layers whose adapters are not trained.
    """

    base: str
    output_directory: Path
    rank: int
    schedule: Schedule
    limit: int | None = None
    frozen_layer_count: int = 0

    def prepare_model(
        self, kind: ModelKind, labels: Sequence[str] = ()
    ) -> tuple[ModelSpec, Any, Any]:
        """Return the pinned spec, the adapted model and the tokenizer for a model of `kind`.

        If `base` is a trained model, its adapter continues training. Any other base gets a new
        adapter and, unless it already classifies into `labels`, a new classification head.
        """
        require_no_model(self.output_directory)
        base_spec = resolve_model(self.base, kind)
        if base_spec.adapter_directory:
            # Settings fitted to the old weights, such as a threshold, are dropped.
            spec = ModelSpec.from_base(base_spec.name, kind, base_spec.base, base_spec.revision)
            if base_spec.settings.labels:
                spec = spec.replace_settings(labels=base_spec.settings.labels)
            model, tokenizer = load_checkpoint(base_spec, trainable=True)
            return spec, _disable_dropout(model).to(choose_device()), tokenizer
        spec = self.resolve_pinned_base(kind)
        if labels and not has_nli_labels(read_label_names(spec)):
            spec = spec.replace_settings(labels=labels)
        torch.manual_seed(self.schedule.seed)
        model, tokenizer = load_checkpoint(spec)
        has_new_head = spec.settings.labels is not None
        return spec, add_adapter(model, self.rank, self.schedule.seed, has_new_head), tokenizer

    def resolve_pinned_base(self, kind: ModelKind) -> ModelSpec:
        """Return the spec of `base` as a model of `kind`, pinned to its hub revision."""
        spec = resolve_model(self.base, kind)
        if spec.directory:
            raise ModelError(
                f"{self.base} can't be this model's `base`: only a transformer continues training "
                "from a trained transformer. Give a Hugging Face id, or omit it."
            )
        if Path(spec.base).is_absolute():
            return spec
        return replace(spec, revision=spec.revision or fetch_base_checkpoint(spec).name)

    def sample_rows[T](self, rows: Sequence[T]) -> Sequence[T]:
        """Return `rows`, or a seeded sample of `limit` of them. Raise InputError if empty."""
        if not rows:
            raise InputError("there is nothing to train on: the files are empty")
        if self.limit and self.limit < len(rows):
            rows = random.Random(self.schedule.seed).sample(rows, self.limit)
        logger.info("Training on %s rows.", f"{len(rows):,}")
        return rows


def add_adapter(model: Any, rank: int, seed: int, has_new_head: bool = False) -> Any:
    """Wrap the linear layers of `model`'s body in a LoRA adapter of `rank`, seeded by `seed`.

    A classifier's last layer is fully trainable, and so is its whole head if `has_new_head`.
    """
    torch.manual_seed(seed)
    linear_layers = [
        (name, module)
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
    ]
    body_names = [
        name for name, _ in linear_layers if any(part.isdigit() for part in name.split("."))
    ]
    head_names = (
        [name for name, _ in linear_layers if name not in body_names]
        if model.base_model is not model and not model.can_generate()
        else []
    )
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="|".join(sorted({_build_layer_pattern(name) for name in body_names})),
        modules_to_save=(head_names if has_new_head else head_names[-1:]) or None,
    )
    return get_peft_model(_disable_dropout(model), config).to(choose_device())


def freeze_layers(model: Any, layer_count: int) -> None:
    """Freeze the lowest `layer_count` layers of `model`, which shortens the backward pass.

    Under mixed precision, frozen matrices are stored in bfloat16, so that no step converts them.
    """
    with enable_mixed_precision():
        is_mixed = torch.is_autocast_enabled(choose_device())
    for name, parameter in model.named_parameters():
        if depth := next((part for part in name.split(".") if part.isdigit()), None):
            parameter.requires_grad &= int(depth) >= layer_count
            if is_mixed and parameter.ndim == 2 and "lora_" not in name:
                parameter.data = parameter.data.bfloat16()
    for module in model.modules():
        if is_mixed and isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False  # autocast would convert the input back


def _disable_dropout(model: Any) -> Any:
    """Disable dropout in `model`: a small adapter needs none, and it is slow on a CPU."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model


def _build_layer_pattern(name: str) -> str:
    """Return a regular expression that matches the module `name` at any layer index."""
    return r"\.".join(r"\d+" if part.isdigit() else part for part in name.split("."))


def save_weights(tensors: dict[str, torch.Tensor], path: Path) -> None:
    """Write `tensors` to `path` atomically, as half-precision safetensors."""
    with write_atomically(path) as temporary_path:
        save_file(
            {name: tensor.detach().half().cpu().contiguous() for name, tensor in tensors.items()},
            temporary_path,
        )


def save_adapted_model(model: Any, spec: ModelSpec, output_directory: Path) -> None:
    """Write the adapter of `model`, and then `spec`, to `output_directory`."""
    save_weights(
        get_peft_model_state_dict(model, save_embedding_layers=False),
        output_directory / ADAPTER_FILE,
    )
    config = copy.copy(model.peft_config["default"])
    config.base_model_name_or_path, config.inference_mode = spec.base, True
    config.save_pretrained(output_directory)
    finalize_model_directory(spec, output_directory)


def finalize_model_directory(spec: ModelSpec, output_directory: Path) -> None:
    """Write `spec` to `output_directory` and delete the training checkpoint.

    Call this last: a directory that has a spec file counts as a complete model.
    """
    spec.save(output_directory)
    (output_directory / CHECKPOINT_FILE).unlink(missing_ok=True)
