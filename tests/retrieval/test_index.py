import logging

import pytest

from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_history
from incharacter.inference.encoder import Encoder
from incharacter.retrieval.bank import (
    Exchange,
    load_default_exchanges,
    load_exchanges,
    save_exchanges,
)
from incharacter.retrieval.index import BankIndex, get_or_build_index
from incharacter.retrieval.replies import BankSource
from incharacter.retrieval.similarity_index import SimilarityIndex
from incharacter.zoo.registry import resolve_model

BANK = [
    Exchange("Do you like dogs?", "Dogs are the best company. Do you have one?"),
    Exchange("I am a nurse.", "That sounds like hard work."),
    Exchange("Hello!", "Hi!"),
]


@pytest.fixture
def encoder(tiny, tmp_path, monkeypatch):
    loaded = Encoder.load(resolve_model(tiny("roberta", labels=None), "encoder"))
    monkeypatch.setenv("INCHARACTER_CACHE", str(tmp_path / "cache é"))
    return loaded


def get_proposed_texts(index, *history):
    messages = get_or_build_index([message for message, _ in index.exchanges], index.encoder)
    source = BankSource(index, SimilarityIndex(index.encoder, messages))
    return {proposal.text for proposal in source.propose(Persona(), parse_history(history))}


@pytest.mark.parametrize("size", [1, 3])
def test_a_bank_smaller_than_the_search_gives_each_row_once(encoder, size):
    result = BankIndex.load(BANK[:size], encoder).search(BANK[size - 1].message)
    assert result.rows[0] == size - 1
    assert sorted(result.rows) == list(range(size))
    assert result.values == pytest.approx(
        encoder.encode([BANK[row].reply for row in result.rows]), abs=0.01
    )


def test_empty_bank_is_rejected(encoder):
    with pytest.raises(InputError, match="no exchanges"):
        BankIndex.load([], encoder)


def test_an_exchange_is_found_by_its_reply_too(encoder):
    fillers = [Exchange("I love cats" + "!" * count, "No.") for count in range(1, 60)]
    expected = Exchange("zzz qqq", "I love cats.")
    assert expected.reply in get_proposed_texts(
        BankIndex.load([*fillers, expected], encoder), "I love cats."
    )


def test_a_bank_is_encoded_once_for_each_content_and_encoder(encoder, caplog, monkeypatch):
    # The command line disables propagation, which caplog depends on.
    monkeypatch.setattr(logging.getLogger("incharacter"), "propagate", True)
    caplog.set_level(logging.INFO, "incharacter")

    def triggers_encoding(bank):
        caplog.clear()
        BankIndex.load(bank, encoder)
        return "Encoding" in caplog.text

    assert [
        triggers_encoding(BANK),
        triggers_encoding(list(BANK)),
        triggers_encoding(BANK[::-1]),
    ] == [True, False, True]
    encoder.fingerprint = "retrained"
    assert triggers_encoding(BANK)


def test_a_bank_changed_in_place_is_not_stale(encoder, tmp_path):
    for bank in (BANK, [BANK[1], Exchange("Two cats.", "Lovely! 🐈"), BANK[0]]):
        save_exchanges(bank, tmp_path / "bank")
        index = BankIndex.load(load_exchanges(tmp_path / "bank"), encoder)
        assert [index.exchanges[index.search(message).rows[0]] for message, _ in bank] == bank


def test_corrupt_index_is_rebuilt(encoder, tmp_path):
    BankIndex.load(BANK, encoder)
    for index_path in tmp_path.rglob("index"):
        index_path.write_bytes(b"junk")
    assert BankIndex.load(BANK, encoder).search("Hello!").rows[0] == 2


def test_only_sentences_that_the_bot_used_are_excluded(encoder):
    index = BankIndex.load(BANK, encoder)
    history = ("hi !", "That sounds like hard work.", "Well. Dogs are the best company!", "Oh?")
    assert get_proposed_texts(index, *history) == {BANK[1].reply}


def test_packaged_bank_is_large_and_has_no_empty_text():
    bank = load_default_exchanges()
    assert len(set(bank)) >= 2500
    assert all(message and reply for message, reply in bank)
