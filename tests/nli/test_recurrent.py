import numpy as np
import pytest
import torch

from incharacter.core.errors import InputError
from incharacter.nli.recurrent_networks import ARCHITECTURES
from incharacter.nli.word_vectors import load_vectors, store_glove
from incharacter.zoo.registry import ModelSpec
from incharacter.zoo.settings import NliSettings


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_output_is_independent_of_padding_and_batch(architecture):
    torch.manual_seed(0)
    network = ARCHITECTURES[architecture](torch.randn(20, 8), 6).eval()
    ids, positions = torch.randint(20, (3, 12)), torch.arange(12)
    splits, ends = torch.tensor([[1], [9], [2]]), torch.tensor([[2], [11], [12]])
    mask = positions < ends
    feed = [ids, ((positions >= splits) & mask).long(), mask.long()]
    batched = network(*feed)
    for row, end in enumerate(ends):
        unbatched = network(*(part[row : row + 1, :end] for part in feed))[0]
        torch.testing.assert_close(batched[row], unbatched)


def store_and_load_glove(tmp_path, content):
    (tmp_path / "glove.txt").write_bytes(content)
    store_glove(tmp_path / "glove.txt", set(), tmp_path)
    return load_vectors(ModelSpec("esim", "nli", "glove", NliSettings(), directory=tmp_path))


@pytest.mark.parametrize(
    "content",
    [
        b"dog 1 2\ncat 3 4\n",
        b"\xef\xbb\xbfdog 1 2 \r\n\r\nCat 3 4",
        b"2 2\ndog 1 2\ncat 3 4\nDog 9 9\n",
    ],
)
def test_glove_words_get_their_vectors_and_others_the_mean(tmp_path, content):
    vectors, tokenizer = store_and_load_glove(tmp_path, content)
    ids = tokenizer.encode("Dog cat emu", add_special_tokens=False).ids
    np.testing.assert_array_equal(vectors[ids], [[1, 2], [3, 4], [2, 3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no word vectors"),
        (b"dog 1 2 3\ncat 3 4\n", "line 2: expected a word and 3"),
        (b"dog 1 2 3\ncat 3\n", "line 2: expected a word and 3"),
        (b"dog 1 2\ncat 3 nan\n", "line 2"),
    ],
)
def test_malformed_glove_file_is_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        store_and_load_glove(tmp_path, content)
