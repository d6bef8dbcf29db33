import pytest
from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser

from incharacter import InputError, Turn
from incharacter.agents.parlai import InCharacterAgent
from incharacter.conversations.parlai_text import join_lines
from incharacter.tasks.datasets import load_consistency

AGENT_PATH = "incharacter.agents.parlai:InCharacterAgent"
FACTS = ["I have two dogs.", "I am a nurse."]
PERSONA = "".join(f"your persona: {fact}\n" for fact in FACTS)
CANDIDATES = ["I have no pets.", "Yes, two dogs.", "I am a baker.", "It may snow.", "I hate dogs."]


@pytest.fixture
def create_bot(agent):
    return lambda **opt: InCharacterAgent(opt, {"bot": agent})


def send_message(bot, text, **fields):
    bot.observe({"text": text, "episode_done": False, **fields})
    return bot.act()


@pytest.mark.parametrize("line_break", ["\n", "\\n", "\r\n"])
def test_persona_lines_are_facts_and_the_partners_are_not(create_bot, agent, line_break):
    bot = create_bot()
    text = f"{PERSONA}partner's persona: I fly planes.\nAny pets?".replace("\n", line_break)
    reply = send_message(bot, text)["text"]
    assert list(bot.persona.facts) == FACTS
    assert bot.history == (Turn("partner", "Any pets?"), Turn("bot", reply))
    assert reply == agent.respond(FACTS, ["Any pets?"]).text


def test_forty_facts_are_retained_through_a_long_chat(create_bot):
    bot, facts = (
        create_bot(),
        [f"I own {number} stamps from land {number}." for number in range(40)],
    )
    bot.observe({"text": "\n".join(f"your persona: {fact}" for fact in facts)})
    for number in range(300):
        bot.observe({"text": f"Message {number}."})
        bot.self_observe({"text": "I see."})
    persona, history = bot.observe({"text": "Any stamps?"})["conversation"]
    assert (list(persona.facts), len(history)) == (facts, 601)


def test_multiline_user_message_is_one_partner_turn(create_bot):
    bot = create_bot()
    send_message(bot, "I fly planes.\nAnd you?")
    assert bot.history[0] == Turn("partner", "I fly planes.\nAnd you?")


@pytest.mark.parametrize("field", ["labels", "eval_labels"])
def test_the_gold_reply_becomes_the_bots_turn_and_silence_is_no_turn(create_bot, field):
    bot = create_bot()
    reply = send_message(bot, f"{PERSONA}__SILENCE__", **{field: ["Hello from the ward."]})
    bot.self_observe(reply)  # as a batch world does, after act has done it
    assert bot.history == (Turn("bot", "Hello from the ward."),)


def test_blank_and_multiline_turns_keep_their_speakers(create_bot):
    bot = create_bot()
    bot.observe({"text": join_lines("I fly.\nA lot.", " ", "You?"), "eval_labels": ["No."]})
    assert bot.history == (Turn("partner", "I fly. A lot."), Turn("partner", "You?"))


def test_an_episodes_end_clears_the_chat_even_with_no_reply(create_bot):
    bot = create_bot()
    send_message(bot, f"{PERSONA}Hi.", episode_done=True)
    assert (bot.persona.facts, bot.history) == ((), ())
    bot.observe({"text": f"{PERSONA}Hi.", "episode_done": True})
    bot.observe({"text": "Hello."})
    assert (bot.persona.facts, bot.history) == ((), (Turn("partner", "Hello."),))


def test_clones_share_the_models_and_not_the_chat(create_bot):
    bot = create_bot()
    send_message(bot, f"{PERSONA}Hi.")
    clone = bot.clone()
    assert clone.bot is bot.bot
    assert (clone.persona.facts, clone.history) == ((), ())
    assert bot.batch_respond([{"text": "Hi."}, {"text": "Any pets?"}])[1] == bot.respond(
        "Any pets?"
    )


@pytest.mark.parametrize("depth", [1, 3, 10])
def test_top_ranks_match_agent_rank(create_bot, agent, depth):
    history = ["Hello.", "I walked my dogs today.", "Any pets?"]
    reply = send_message(
        create_bot(rank_depth=depth), PERSONA + "\n".join(history), label_candidates=CANDIDATES
    )
    expected = [candidate.text for candidate in agent.rank(CANDIDATES, FACTS, history)]
    assert reply["text_candidates"][:depth] == expected[:depth]
    assert sorted(reply["text_candidates"]) == sorted(CANDIDATES)
    assert reply["text"] == expected[0]


def test_a_real_example_ranks_as_it_does_natively(create_bot, agent, real_data):
    example = load_consistency(real_data, "havenot").examples[0]
    lines = [f"your persona: {fact}" for fact in example.persona.facts]
    text = "\n".join(lines + [turn.text for turn in example.history])
    reply = send_message(create_bot(), text, label_candidates=example.candidates)
    expected = agent.rank(example.candidates, example.persona, example.history)
    assert reply["text_candidates"][:10] == [candidate.text for candidate in expected[:10]]


def test_stock_parlai_loads_it_by_dotted_path_with_its_options(tmp_path):
    (tmp_path / "sam.txt").write_text("\n".join(FACTS))
    flags = ["--persona", str(tmp_path / "sam.txt"), "--no-rerank", "--lambda", "2", "--k", "5"]
    bot = create_agent(ParlaiParser(True, True).parse_args(["-m", AGENT_PATH, *flags]))
    assert (bot.bot.checker, bot.bot.reranking.weight, bot.bot.reranking.k) == (None, 2, 5)
    send_message(bot, "your persona: I like jazz.\nHi.")
    assert list(bot.persona.facts) == [*FACTS, "I like jazz."]
    bot.reset()
    assert list(bot.persona.facts) == FACTS


def test_rank_depth_below_one_is_rejected(create_bot):
    with pytest.raises(InputError, match="--rank-depth"):
        create_bot(rank_depth=0)
