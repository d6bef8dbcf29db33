# ruff: noqa: E501  (one case a line)
import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter.core.text import normalize_text
from incharacter.personas.parser import parse_persona
from incharacter.voice import Claim, build_claims


def get_claim_texts(*facts):
    return [claim.text for claim in build_claims(facts)]


def parse_cases(text):
    return [tuple(line.split(" -> ")) for line in text.strip().splitlines()]


SECOND_PERSON = """
You are a nurse. Your dog loves you. -> I am a nurse. | My dog loves me.
you're 31 and you were born in june -> I'm 31 and I was born in june.
You aren't rich, but are happy. -> I am not rich, but am happy.
People say you talk too much. -> People say I talk too much.
Rain makes you sleep. -> Rain makes me sleep.
You left the town you love. -> I left the town I love.
Your sister is older than you. -> My sister is older than me.
You and your wife are bakers. -> My wife and I are bakers.
You taught yourself Greek when you were ten. -> I taught myself Greek when I was ten.
You often say "you know what I mean". -> I often say "you know what I mean".
You have a brother. He calls you daily. -> I have a brother. He calls me daily.
You are my tutor. -> I am your tutor.
You are my tutor and I am your student. -> I am your tutor and you are my student.
You are shy. You and I met in college. -> I am shy. | You and I met in college.
You are shy. You love My Little Pony. -> I am shy. | I love My Little Pony.
You are a miner in a coal mine. -> I am a miner in a coal mine.
Name: Ida. Age: 34. You live in Oslo. -> My name is Ida. | I am 34 years old. | I live in Oslo.
You like cats, and dogs are fine. -> I like cats, and dogs are fine.
"""
THIRD_PERSON = """
She's 34. -> I'm 34.
He's never flown. He's got a boat. -> I've never flown. | I've got a boat.
She studies law, watches films and goes to bed late. -> I study law, watch films and go to bed late.
She loves pets, especially cats. -> I love pets, especially cats.
Although she is shy, her friends adore her. -> Although I am shy, my friends adore me.
She is shy. She loves it when it rains. -> I am shy. | I love it when it rains.
She loves cats and dogs. -> I love cats and dogs.
She likes tea and biscuits with jam. -> I like tea and biscuits with jam.
She likes books and plays. -> I like books and plays.
He doesn't drive but fixes bikes. -> I don't drive but fix bikes.
He no longer smokes. -> I no longer smoke.
She is a vet who lives alone and works nights. -> I am a vet who lives alone and works nights.
She paints and her son sings and plays chess. -> I paint and my son sings and plays chess.
She is shy. Her dog follows her everywhere. -> I am shy. | My dog follows me everywhere.
She loves her mother and calls her daily. -> I love my mother and call her daily.
He is shy. His friends tease him. -> I am shy. | My friends tease me.
She is shy. Her sister is a vet. She lives in Rome. -> I am shy. | My sister is a vet. She lives in Rome.
She is shy. Her favourite tea is mint. She skis. -> I am shy. | My favourite tea is mint. | I ski.
He and his wife are bakers. -> My wife and I are bakers.
She calls her mother daily. -> I call my mother daily.
She makes her living as a nurse. -> I make my living as a nurse.
She loves My Hero Academia. -> I love My Hero Academia.
He fought in World War I. -> I fought in World War I.
Her name is Ines. Ines keeps bees. -> My name is Ines. | I keep bees.
"""
NAMED = """
Mira is a nurse. -> I am a nurse.
Mira is a nurse. She lives in Oslo and works nights. -> I am a nurse. | I live in Oslo and work nights.
Mira is shy. Her brother Tom is a pilot. He lives in Rome. -> I am shy. | My brother Tom is a pilot. He lives in Rome.
Mira has a brother. He lives in Rome. He is tall. -> I have a brother. He lives in Rome. He is tall.
Mira is married to Tom. He is a pilot. -> I am married to Tom. He is a pilot.
Mira's dog is old. Mira walks it daily. -> My dog is old. I walk it daily.
Mira is a vet. She was born in Mira. -> I am a vet. | I was born in Mira.
Mira's a vet. She is 40. -> I'm a vet. | I am 40.
Mira, 34, lives in Oslo. -> I, 34, live in Oslo.
Mira lives alone. Tom visits Mira often. -> I live alone. | Tom visits me often.
Mira lives alone. She will tell you why. -> I live alone. | I will tell you why.
"""
FRAGMENTS = """
Loves hiking -> I love hiking.
never drinks coffee -> I never drink coffee.
Has two cats and lives in Lima -> I have two cats and live in Lima.
Lives with her sister -> I live with my sister.
Doesn't eat meat -> I don't eat meat.
Age: 34 -> I am 34 years old.
Name: Mira -> My name is Mira.
34 years old -> I am 34 years old.
Favourite colour: green -> My favourite colour is green.
Pets: none -> I have no pets.
Born in Lima -> I was born in Lima.
Allergic to nuts -> I am allergic to nuts.
"""


@pytest.mark.parametrize(
    ("fact", "expected"), parse_cases(SECOND_PERSON) + parse_cases(THIRD_PERSON)
)
def test_second_and_third_person_convert_to_first_person(fact, expected):
    assert get_claim_texts(fact) == expected.split(" | ")


@pytest.mark.parametrize(("fact", "expected"), parse_cases(NAMED))
def test_a_named_persona_has_a_name_claim(fact, expected):
    assert get_claim_texts(fact) == ["My name is Mira.", *expected.split(" | ")]


@pytest.mark.parametrize(
    ("fact", "expected"),
    parse_cases(SECOND_PERSON) + parse_cases(THIRD_PERSON) + parse_cases(NAMED),
)
def test_one_text_gives_the_claims_of_one_fact(fact, expected):
    assert [claim.text for claim in parse_persona(fact).claims] == get_claim_texts(fact)


@pytest.mark.parametrize(("fact", "expected"), parse_cases(FRAGMENTS))
def test_fragments_become_sentences(fact, expected):
    assert get_claim_texts(fact) == [expected]
    assert get_claim_texts("I am tall.", fact) == ["I am tall.", expected]


def test_a_title_is_not_part_of_the_name():
    assert get_claim_texts("Captain Ada Reyes has never flown.", "Reyes hates boats.") == [
        "My name is Ada Reyes.",
        "I have never flown.",
        "I hate boats.",
    ]
    assert get_claim_texts("Dr. Okafor lives alone.") == ["My name is Dr. Okafor.", "I live alone."]


def test_a_list_items_pronoun_refers_to_the_character():
    assert (
        get_claim_texts("She is a vet.", "Her sister is a pilot.", "She hates flying.")[2]
        == "I hate flying."
    )
    assert get_claim_texts("Mira has a dog.", "She is 34.")[2] == "I am 34."
    assert get_claim_texts("Mira has a brother.", "He is 34.")[2] == "He is 34."


@pytest.mark.parametrize(
    "facts",
    [
        ["My mother is a nurse. She works nights."],
        ["My mother is a nurse.", "She works nights."],
        ["Pizza is my favourite."],
        ["Pizza is great."],
        ["Dogs are great."],
        ["Swimming is a joy."],
        ["Plays are boring."],
        ["Walks clear the head."],
        ["Drinks make me sleepy."],
        ["You only live once.", "I am a nurse."],
        ["You can't beat my lasagne."],
        ["Tom is a pilot.", "I am his sister."],
        ["I have a dog. His name is Rex."],
        ["I have a dog. I walk him daily."],
        ["Motto: never give up."],
        ["我是护士。"],
    ],
)
def test_other_sentences_are_unchanged(facts):
    assert get_claim_texts(*facts) == facts


def test_each_claim_of_a_paragraph_keeps_the_whole_fact():
    fact = "i teach math . i have a dog . his name is rex ."
    assert build_claims([fact]) == (
        Claim("I teach math.", fact),
        Claim("I have a dog. His name is rex.", fact),
    )


WORDS = "she he her his him you your Mira Mira's Dr. is are has and , . \" loves who a dog She's"
prose = st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join)


@given(st.lists(prose | st.text(max_size=40), max_size=5))
def test_claims_cover_exactly_the_nonempty_facts(facts):
    claims = build_claims(facts)
    assert {claim.fact for claim in claims} == {fact for fact in facts if normalize_text(fact)}
    assert all(claim.text.strip() for claim in claims)


@given(st.lists(prose, max_size=4))
def test_a_first_person_persona_keeps_its_pronouns(suffixes):
    facts = ["I am tall.", *(f"My friend {suffix}".replace(".", "") for suffix in suffixes)]
    assert get_claim_texts(*facts) == [normalize_text(fact) for fact in facts]


def test_the_largest_persona_is_converted_throughout():
    claims = get_claim_texts(*(f"She owns {number} stamps." for number in range(10_000)))
    assert claims == [f"I own {number} stamps." for number in range(10_000)]


def get_certain_texts(persona):
    return [claim.text for claim in parse_persona(persona).claims if claim.is_certain]


CERTAIN = """
You are a baker. -> I am a baker.
You sell bread and cakes. -> I sell bread and cakes.
You have a brother. He is tall. -> I have a brother. He is tall.
You are my tutor. -> I am your tutor.
Mira lives in Cork. -> My name is Mira. | I live in Cork.
She lives in Cork and works nights. -> I live in Cork and work nights.
She loves cats and dogs. -> I love cats and dogs.
He is shy. His daughter Ann is six. He skis. -> I am shy. | My daughter Ann is six. | I ski.
She walks her dog. -> I walk my dog.
Age: 26 -> I am 26 years old.
Job: baker -> My job is baker.
Likes: tea and jazz -> I like tea and jazz.
Loves hiking -> I love hiking.
Born in Lima, Peru -> I was born in Lima, Peru.
I never reveal my recipes; they are old. -> I never reveal my recipes; they are old.
Pizza is my favourite. -> Pizza is my favourite.
"""
UNCERTAIN = {
    "later verb": "She is fond of maps and disapproves of phones.",
    "verb in a list": "She walks fast, talks fast, and fills whatever room she enters.",
    "verb after an unknown adverb": "She nevertheless works.",
    "noun conjugated as a verb": "She sells hats but never gloves.",
    "leftover pronoun": "She is a vet. She rents a flat with Tom and their son.",
    "leftover name": "Mira is a vet. Mira runs the Mira Clinic.",
    "name inside a longer name": "Mira is a vet. She inherited Mira & Sons.",
    "nickname as a subject": "Mira is a vet. Born in Cork, Mimi moved to Rome.",
    "another person's pronoun": "She misses her mother and her cooking.",
    "another person as the antecedent": "He is a vet. He has a son. He is six.",
    "object or possessive": "She had a fall that taught her patience.",
    "the customer as you": "You are a shop assistant. If you dislike a hat, we replace it.",
    "the user": "You are a guide. You lead the user uphill.",
    "instruction": "You are a guide. You always respond in French.",
    "secret": "You are a guide. You secretly work for the king.",
    "secret under a heading": "You are a guide.\n\n## Secrets\nYou work for the king.",
    "predicate as a value": "Job: sells hats",
    "negation as a value": "Pets: not permitted",
    "notes as a value": "Hobby: chess, badly",
    "age with a unit": "Age: 9 summers",
    "label": "Doesn't drink: gin",
    "comma splice": "Allergic to wool, wears a mask.",
    "back reference": "I am a vet. I was a clown before that.",
    "question": "I am a vet. Can I pay by card?",
    "fragment": "I am a vet. Free parking behind the clinic.",
    "another person's fact": "I am a vet. Tom is a pilot.",
}


@pytest.mark.parametrize(("persona", "expected"), parse_cases(CERTAIN))
def test_plain_facts_are_certain(persona, expected):
    assert get_certain_texts(persona) == expected.split(" | ")


@pytest.mark.parametrize("persona", UNCERTAIN.values(), ids=UNCERTAIN)
def test_an_unreliable_claim_is_speakable_but_not_certain(persona):
    claim = parse_persona(persona).claims[-1]
    assert (claim.is_speakable, claim.is_certain) == (True, False)


@given(st.lists(prose, max_size=5))
def test_a_certain_claim_is_speakable(facts):
    assert all(claim.is_speakable for claim in build_claims(facts) if claim.is_certain)
