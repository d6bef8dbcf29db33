"""Real transformers checkpoints, small enough to build, export and train in a test."""

import string
from functools import cache

import pytest

LABELS = ("entailment", "neutral", "contradiction")
WORDS = "i you have do not no a the two dogs cats am nurse like love my is".split()  # noqa: SIM905
POSITIONS = 132
_DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_buckets": 16,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "pooler_hidden_size": 64,
}
_OPTIONS = {
    "bert": {},
    "roberta": {"type_vocab_size": 1},
    "deberta-v2": _DEBERTA_V3,
    "distilbert": {"hidden_dim": 128},
}


def _create_tokenizer():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    special_tokens = {
        "cls_token": "[CLS]",
        "pad_token": "[PAD]",
        "sep_token": "[SEP]",
        "unk_token": "[UNK]",
    }
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    pieces = dict.fromkeys([*special_tokens.values(), *WORDS, *letters, *string.punctuation])
    tokenizer = Tokenizer(
        models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]")
    )
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", 0), ("[SEP]", 2)],
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens)


def _save_checkpoint(directory, architecture, labels, layer_count, seed):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    tokenizer = _create_tokenizer()
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        hidden_size=64,
        num_hidden_layers=layer_count,
        num_attention_heads=4,
        intermediate_size=128,
        max_position_embeddings=POSITIONS,
        initializer_range=0.15,  # wide enough that the output depends on the input
        **_OPTIONS[architecture],
        **({"id2label": dict(enumerate(labels))} if labels else {}),
    )
    torch.manual_seed(seed)
    model_class = (
        transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel
    )
    model_class.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)


@pytest.fixture(scope="session")
def tiny_checkpoints(tmp_path_factory):
    @cache
    def build_checkpoint(architecture, labels, layer_count, seed):
        directory = tmp_path_factory.mktemp(architecture)
        _save_checkpoint(directory, architecture, labels, layer_count, seed)
        return directory

    return build_checkpoint, tmp_path_factory.mktemp("cache")


@pytest.fixture
def tiny(tiny_checkpoints, monkeypatch):
    """A factory of checkpoint directories: encoders if `labels` is None. Exports are shared."""
    build_checkpoint, cache_directory = tiny_checkpoints
    monkeypatch.setenv("INCHARACTER_CACHE", str(cache_directory))
    monkeypatch.setenv("INCHARACTER_DEVICE", "cpu")

    def get_checkpoint(architecture="bert", labels=LABELS, layers=1, seed=0):
        return build_checkpoint(architecture, labels, layers, seed)

    return get_checkpoint


@pytest.fixture
def unexported(monkeypatch):
    """Run models on the torch back end, to skip the ONNX export."""
    from incharacter.inference.cuda import TorchBackend
    from incharacter.inference.runner import ModelRunner, compute_fingerprint

    monkeypatch.setattr(
        ModelRunner,
        "load",
        lambda spec: ModelRunner(TorchBackend(spec, "cpu"), compute_fingerprint(spec)),
    )
