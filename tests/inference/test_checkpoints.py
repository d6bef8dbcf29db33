import shutil

import pytest
import torch
from safetensors.torch import load_file

from incharacter import Checker
from incharacter.core.errors import ModelError
from incharacter.inference.checkpoints import (
    InferenceModule,
    build_tokenizer_profile,
    load_checkpoint,
)
from incharacter.inference.runtime import pad_batch
from incharacter.zoo.registry import resolve_model

PAIRS = [("I have two dogs.", "No."), ("a", "you do not like my cats " * 12), ("", "")]


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("kind", ["nli", "encoder"])
@pytest.mark.parametrize("architecture", ["bert", "roberta", "deberta-v2", "distilbert"])
@torch.no_grad()
def test_padded_batch_matches_transformers_row_by_row(tiny, architecture, kind, frozen):
    # Two layers, since a classifier's last one computes only the first token.
    spec = resolve_model(tiny(architecture, layers=2), kind)
    model, wrapped_tokenizer = load_checkpoint(spec)
    tokenizer, profile = build_tokenizer_profile(model, wrapped_tokenizer)
    module = InferenceModule(model, spec.is_encoder, frozen).eval()
    feed = pad_batch(tokenizer.encode_batch(PAIRS), profile["pad_id"])
    actual = module(**{name: torch.from_numpy(value) for name, value in feed.items()})

    assert (module.packed is None) == (architecture == "distilbert")
    for row, pair in zip(actual, PAIRS, strict=True):
        single_input = wrapped_tokenizer(
            [pair], return_tensors="pt", return_token_type_ids=architecture == "bert"
        )
        output = model(**single_input)[0][0]
        expected = output.mean(0) / output.mean(0).norm() if spec.is_encoder else output
        torch.testing.assert_close(row, expected, atol=1e-4, rtol=0)
    assert not torch.allclose(actual[0], actual[1], atol=1e-2)


def test_pickle_checkpoint_is_rejected(tiny, tmp_path):
    directory = shutil.copytree(tiny(), tmp_path / "model")
    torch.save(load_file(directory / "model.safetensors"), directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"no safetensors weights.*save_pretrained"):
        Checker.load(directory)


def test_truncated_weights_error_names_the_directory(tiny, tmp_path):
    weights = shutil.copytree(tiny(), tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(ModelError, match=r"Can't load .* Check the files in .*model"):
        load_checkpoint(resolve_model(weights.parent, "nli"))
