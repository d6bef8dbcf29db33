import json

import pytest
import torch
import transformers

from incharacter.cli.main import main
from incharacter.core.messages import parse_history
from incharacter.generation.generator import load_generator
from incharacter.generation.prompt import build_prompt
from incharacter.personas.parser import parse_persona
from incharacter.training.generator import read_packaged_chats, tokenize_chat
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import resolve_model

PERSONA, TURNS = ["I am a pirate."], ["Hello.", "Arr, matey!", "Any pets?", "A parrot."]


@pytest.fixture(scope="module")
def tokenizer():
    directory = fetch_base_checkpoint(resolve_model("generator", "generator"))
    return transformers.AutoTokenizer.from_pretrained(directory)


def test_only_the_bots_turns_are_labelled(tokenizer):
    history = parse_history([*TURNS, "Bye."])
    chat = tokenize_chat(tokenizer, build_prompt(parse_persona(PERSONA), history))
    targets = tokenizer.decode([label for label in chat.labels if label >= 0])
    assert targets == "Arr, matey!<|im_end|>A parrot.<|im_end|>"


def test_every_packaged_chat_has_a_persona_and_a_reply():
    chats = read_packaged_chats()
    assert len(chats) > 1000
    assert all(chat.persona.facts and chat.turns[-1].speaker == "bot" for chat in chats)


def test_a_trained_generator_writes_its_dialogues_replies(tokenizer, tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, initializer_range=0.2, **sizes
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    roles = ("user", "assistant") * 2
    messages = [{"role": role, "content": text} for role, text in zip(roles, TURNS, strict=True)]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"persona": PERSONA, "messages": messages}))
    paths = {"--dialogues": "chats.jsonl", "--base": "base", "--out": "out"}
    options = [f"{option}={tmp_path / name}" for option, name in paths.items()]
    with pytest.raises(SystemExit, match="0"):
        main(["train", "generator", *options, "--epochs=80", "--learning-rate=0.01"])
    prompt = build_prompt(parse_persona(PERSONA), parse_history(TURNS[:3]))
    assert load_generator(str(tmp_path / "out")).generate(prompt, 1) == [TURNS[3]]
