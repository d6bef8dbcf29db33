import pytest

from incharacter.inference.encoder import Encoder
from incharacter.tasks.builder.annotate import annotate_dialogue
from incharacter.tasks.builder.corpus import AnnotatedDialogue, AnnotatedSentence, Utterance
from incharacter.tasks.builder.triples import Triple
from incharacter.zoo.registry import STOCK_ENCODER, resolve_model

CATS, NURSE = Triple("i", "have_pet", "2 cat"), Triple("i", "has_profession", "nurse")
FACTS = (
    AnnotatedSentence("I have two cats.", CATS, True),
    AnnotatedSentence("I am a nurse.", NURSE, True),
)


def annotate_text(text, encode=None, tau=0.7, speaker=1):
    dialogue = AnnotatedDialogue(((), FACTS), (Utterance(text, speaker, None),))
    return annotate_dialogue(dialogue, encode, tau).turns[0].triples


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My Cats are asleep.", (CATS,)),
        ("A nurse needs a cat!", (CATS, NURSE)),
        ("I work in education.", ()),
        ("Nice. Do you have a cat?", ()),
    ],
)
def test_substring_matches_whole_words_of_statements(text, expected):
    assert annotate_text(text) == expected


def test_partner_turn_is_not_annotated_with_character_triples():
    assert annotate_text("I have a cat.", speaker=0) is None


def test_similarity_matches_a_paraphrase():
    encode = Encoder.load(resolve_model(STOCK_ENCODER, "encoder")).encode
    assert annotate_text("I have two kittens.") == ()
    assert annotate_text("I have two kittens.", encode) == (CATS,)
    assert annotate_text("I have two kittens.", encode, tau=0.99) == ()
    assert annotate_text("The train was late.", encode) == ()
