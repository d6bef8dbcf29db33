"""Load a model into torch, and wrap it as one module from token ids to logits or to a vector."""

from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from incharacter.core.errors import ModelError
from incharacter.inference.packed import PackedEncoder, can_pack
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import ModelSpec

_MAX_TOKENS = 512


def load_checkpoint(spec: ModelSpec, trainable: bool = False) -> tuple[Any, Any]:
    """Return the fp32 transformers model and the tokenizer of `spec`.

    An adapter is merged into the weights, unless `trainable` is set.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    directory = fetch_base_checkpoint(spec)
    if not any(directory.glob("*.safetensors")):
        raise ModelError(
            f"{spec.base} has no safetensors weights. Finish its download, or if it has only "
            "pickles, which can run code, save it again with transformers' save_pretrained."
        )
    model_class: Any = transformers.AutoModelForSequenceClassification
    if spec.is_encoder:
        model_class = transformers.AutoModel
    elif spec.kind == "generator":
        model_class = transformers.AutoModelForCausalLM
    labels = spec.settings.labels

    try:
        model = model_class.from_pretrained(
            directory,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            **(
                {"id2label": dict(enumerate(labels)), "ignore_mismatched_sizes": True}
                if labels
                else {}
            ),
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
        if spec.adapter_directory:
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, spec.adapter_directory, is_trainable=trainable)
            model = model if trainable else model.merge_and_unload()
    except Exception as error:  # transformers, safetensors and peft raise different types
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Can't load {spec.name}: {cause} Check the files in {directory}."
        ) from None
    return model.eval(), tokenizer


def get_max_tokens(model: Any, tokenizer: Any) -> int:
    """Return the maximum sequence length that both `model` and `tokenizer` support."""
    position_count = getattr(model.config, "max_position_embeddings", _MAX_TOKENS)
    # RoBERTa reserves two positions for padding.
    return int(min(_MAX_TOKENS, tokenizer.model_max_length, position_count - 2))


def get_label_names(model: Any) -> list[str]:
    """Return the class names of `model`, in the order of its outputs."""
    return [name for _, name in sorted(model.config.id2label.items())]


def build_tokenizer_profile(model: Any, tokenizer: Any) -> tuple[Tokenizer, dict[str, Any]]:
    """Return a copy of `tokenizer`'s back end, and the padding id and labels of `model`.

    The copy splits input that is too long for `model` into windows.
    """
    backend_tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend_tokenizer.no_padding()
    backend_tokenizer.enable_truncation(get_max_tokens(model, tokenizer))
    return backend_tokenizer, {
        "pad_id": tokenizer.pad_token_id or 0,
        "labels": get_label_names(model),
    }


def mean_pool(hidden: Tensor, attention_mask: Tensor) -> Tensor:
    """Return the L2-normalised mean of `hidden` over the tokens that `attention_mask` selects."""
    return nn.functional.normalize((hidden * attention_mask[..., None]).sum(1), dim=-1)


class InferenceModule(nn.Module):
    """Map token ids to logits or, if `is_encoder`, to unit vectors.

    A supported architecture runs through `PackedEncoder`, and any other through `model`'s own
    forward pass. `frozen` is as for `PackedEncoder`.
    """

    def __init__(self, model: Any, is_encoder: bool, frozen: bool = True) -> None:
        super().__init__()
        self.model, self.is_encoder = model, is_encoder
        self.uses_segments = getattr(model.config, "type_vocab_size", 0) > 1
        self.packed = None
        if can_pack(model.config):
            self.packed = PackedEncoder(model.base_model, _MAX_TOKENS, not is_encoder, frozen)

    def forward(self, input_ids: Tensor, token_type_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return logits or unit vectors. All three inputs are [batch, tokens]."""
        if self.packed is None:
            segment_inputs = {"token_type_ids": token_type_ids} if self.uses_segments else {}
            output = self.model(
                input_ids=input_ids, attention_mask=attention_mask, **segment_inputs
            )[0]
        else:
            output = self.packed(
                input_ids, token_type_ids * int(self.uses_segments), attention_mask
            )
            if not self.is_encoder:
                pooler = getattr(self.model, "pooler", None) or getattr(
                    self.model.base_model, "pooler", None
                )
                output = self.model.classifier(pooler(output) if pooler else output)
        return mean_pool(output, attention_mask) if self.is_encoder else output
