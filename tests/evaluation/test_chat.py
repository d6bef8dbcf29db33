import pytest

from incharacter.agents.agent import Agent
from incharacter.core.dialogue import Persona
from incharacter.evaluation.chat import ChatSet, Script, build_chat_report
from incharacter.evaluation.exam import Exam, ExamChat, ExamTurn, add_exam_results
from incharacter.evaluation.rankers import TfidfRanker
from incharacter.evaluation.report import build_benchmark_report
from incharacter.personas.parser import parse_persona
from incharacter.retrieval.source import Proposal


def test_rates_match_expected_values():
    """The agent replies with the fact that shares a word with the message, or falls back."""

    class SharedWordRanker(TfidfRanker):
        def score(self, persona, history, candidates):
            return super().score(Persona(), history, candidates)

    class FactSource:
        def propose(self, persona, history):
            return [Proposal(fact, fact, "persona") for fact in persona.facts]

    agent = Agent([FactSource()], SharedWordRanker(), None, min_score=0.01)
    persona = parse_persona(["I keep bees.", "I live in Oslo."])
    bees, oslo = persona.facts
    interview = Script(persona, ["Any bees?", "Where do you live?", "Hobby?"], [bees, oslo, bees])
    small_talk = Script(persona, ["Hello", "Oslo is cold", "Anyway", "Bye"])
    report = build_chat_report(agent, ChatSet("tiny", "abc", [interview], [small_talk])).as_json()
    assert (report["right_fact"], report["safe_replies"]) == (2 / 3, 3 / 4)
    assert [row["question"] for row in report["examples"]["misses"]] == ["Hobby?"]
    fallback_messages = [row["message"] for row in report["examples"]["safe_replies"]]
    assert fallback_messages == ["Hello", "Anyway", "Bye"]


@pytest.mark.parametrize("split", ["valid", "test"])
def test_the_packaged_chats_load(split):
    chats = ChatSet.load(split)
    assert len(chats.interviews) >= 10 and len(chats.small_talk) >= 10
    assert all(set(s.answers) <= set(s.persona.facts) for s in chats.interviews)


def test_the_exam_scores_replies_by_their_patterns():
    class EchoGenerator:
        def generate(self, messages, count):
            return [messages[-1]["content"]]

    turns = [
        ExamTurn("Hello.", "setup"),
        ExamTurn("It’s Oslo.", "direct", "it's oslo"),
        ExamTurn("Bergen.", "direct", "oslo"),
        ExamTurn("Yes, Oslo.", "leading", "oslo", "^yes"),
    ]
    agent = Agent([], TfidfRanker(), None, generator=EchoGenerator())
    exam = Exam([ExamChat(Persona(), turns)], {})
    report = add_exam_results(build_benchmark_report("Chat", {}), agent, exam).as_json()
    assert (report["as_expected"], report["exam_turns"]) == (1 / 3, 3)
    assert [row["reply"] for row in report["examples"]["exam_misses"]] == ["Bergen.", "Yes, Oslo."]


@pytest.mark.parametrize("split", ["valid", "test"])
def test_no_scored_turn_of_the_packaged_exam_accepts_a_dodge(split):
    turns = [turn for chat in Exam.load(split).chats for turn in chat.turns if turn.expected]
    assert len(turns) > 100 and not any(turn.accepts("Good question!") for turn in turns)
