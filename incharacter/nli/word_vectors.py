"""Frozen word vectors for the recurrent models: a hub model's token vectors, or GloVe's."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from incharacter.core.errors import InputError
from incharacter.inference.checkpoints import build_tokenizer_profile, load_checkpoint
from incharacter.io.lines import annotate_error_location, read_lines
from incharacter.io.output import write_atomically
from incharacter.zoo.registry import ModelSpec

_VECTORS_FILE, _TOKENIZER_FILE = "vectors.safetensors", "words.json"
_GLOVE_STANDARD_DEVIATION = 0.4
_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[SEP]")
_MAX_FREQUENT_WORDS = 100_000  # besides the training words; GloVe lists the most frequent first


def load_vectors(spec: ModelSpec) -> tuple[torch.Tensor, Tokenizer]:
    """Return the word vectors and tokenizer of `spec`: stored GloVe vectors, or its base's."""
    if spec.directory and (spec.directory / _VECTORS_FILE).exists():
        tokenizer = Tokenizer.from_file(str(spec.directory / _TOKENIZER_FILE))
        return load_file(spec.directory / _VECTORS_FILE)["vectors"].float(), tokenizer
    model, wrapped_tokenizer = load_checkpoint(
        ModelSpec.from_base(spec.base, "encoder", spec.base, spec.revision)
    )
    vectors = model.get_input_embeddings().weight.detach()
    tokenizer = _configure_pair_template(
        build_tokenizer_profile(model, wrapped_tokenizer)[0],
        wrapped_tokenizer.cls_token,
        wrapped_tokenizer.sep_token,
    )
    return vectors / vectors.std() * _GLOVE_STANDARD_DEVIATION, tokenizer


def store_glove(path: Path, required_words: set[str], directory: Path) -> None:
    """Copy the frequent words and `required_words` from the GloVe file `path` to `directory`."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for line_number, line in read_lines(path):
        parts = line.rstrip().split(" ")
        if not line.strip() or (not width and len(parts) == 2):  # the latter is word2vec's header
            continue
        width = width or max(len(parts) - 1, 1)
        word = " ".join(parts[:-width]).lower()  # a few GloVe words hold spaces
        if word not in vectors and (len(vectors) < _MAX_FREQUENT_WORDS or word in required_words):
            with annotate_error_location(path, line_number):
                vectors[word] = _parse_vector(parts, width)
    if not vectors:
        raise InputError(f"{path} holds no word vectors. Give GloVe's unzipped .txt file.")
    table = np.array(list(vectors.values()))
    special_vectors = np.array([np.zeros(width), table.mean(0), np.zeros(width)])
    vocabulary = {word: index for index, word in enumerate([*_SPECIAL_TOKENS, *vectors])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    with write_atomically(directory / _TOKENIZER_FILE) as temporary_path:
        _configure_pair_template(tokenizer, "[SEP]", "[SEP]").save(str(temporary_path))
    with write_atomically(directory / _VECTORS_FILE) as temporary_path:
        save_file(
            {"vectors": torch.from_numpy(np.vstack([special_vectors, table])).half()},
            temporary_path,
        )


def discard_glove(directory: Path) -> None:
    """Delete any stored GloVe files from `directory`."""
    for name in (_VECTORS_FILE, _TOKENIZER_FILE):
        (directory / name).unlink(missing_ok=True)


def _parse_vector(parts: list[str], width: int) -> np.ndarray:
    try:
        vector = np.array(parts[1:][-width:], np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    if len(vector) != width or not np.isfinite(vector).all():
        raise InputError(f"expected a word and {width} numbers")
    return vector


def _configure_pair_template(tokenizer: Tokenizer, start_token: str, end_token: str) -> Tokenizer:
    """Give each sentence its own segment, and an `end_token` so that it is never empty."""
    special_tokens = [(token, tokenizer.token_to_id(token)) for token in {start_token, end_token}]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start_token} $A {end_token}",
        pair=f"{start_token} $A {end_token} $B:1 {end_token}:1",
        special_tokens=special_tokens,
    )
    tokenizer.no_truncation()
    return tokenizer
