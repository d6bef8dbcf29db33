import pytest

from incharacter.core.messages import parse_history
from incharacter.personas.parser import parse_persona
from incharacter.retrieval.persona import PersonaSource

FACT = "I am a nurse."


@pytest.fixture
def get_proposals(agent):
    (source,) = (source for source in agent.sources if isinstance(source, PersonaSource))
    return lambda *history, persona=(FACT,): source.propose(
        parse_persona(persona), parse_history(history)
    )


def test_a_fact_is_offered_in_the_first_person(get_proposals):
    (proposal,) = get_proposals("What do you do?", persona=["You are a nurse."])
    assert (proposal.scoring_text, proposal.source) == (FACT, "persona")
    assert proposal.text.startswith(FACT)


def test_follow_up_is_omitted_if_the_partner_has_answered_it(get_proposals):
    assert [proposal.text for proposal in get_proposals("I teach. What about you?")] == [FACT]


def test_stated_fact_is_repeated_only_on_request_and_with_varied_wording(get_proposals):
    assert get_proposals(FACT, "That is nice.") == []
    history = []
    for _ in range(12):
        history += ["What do you do?", get_proposals(*history, "What do you do?")[0].text]
    assert len(set(history[1::2])) == 12
    assert all(FACT in reply for reply in history[1::2])


def test_request_without_a_question_mark_repeats_a_stated_fact(get_proposals):
    assert FACT in get_proposals(FACT, "Remind me what your job is.")[0].text


def test_introduction_request_gets_the_first_facts(agent):
    agent.reset(["My name is Ida.", FACT, "I keep bees.", "I hate rain."])
    assert agent.reply("so tell me a bit about yourself").text.startswith(f"My name is Ida. {FACT}")
