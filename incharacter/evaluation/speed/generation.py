"""Time generated turns against transformers' `generate` with the same weights."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from incharacter.agents.agent import Agent
from incharacter.core.progress import track_progress
from incharacter.evaluation.chat import Script
from incharacter.evaluation.speed.comparisons import Stopwatch
from incharacter.evaluation.speed.memory import measure_chat_peak_bytes
from incharacter.generation.generator import MAX_NEW_TOKENS
from incharacter.generation.prompt import build_prompt
from incharacter.inference.checkpoints import load_checkpoint
from incharacter.zoo.registry import DEFAULT_GENERATOR, resolve_model


def time_generated_turns(scripts: Sequence[Script]) -> dict[str, float | None]:
    """Time the default agent's whole turns in `scripts`, against only the baseline's decoding.

    The baseline is greedy and fp32, and has the same history. Turns that retrieval answered alone
    are left out.
    """
    peak_bytes = measure_chat_peak_bytes(
        [(script.persona.facts, script.messages) for script in scripts], DEFAULT_GENERATOR
    )
    agent = Agent.load()
    model, tokenizer = load_checkpoint(resolve_model(DEFAULT_GENERATOR, "generator"))
    agent.reply("What do you do?")  # loads the generator
    turn_seconds, baseline = [], Stopwatch()
    for script in track_progress(scripts, "Generating"):
        agent.reset(script.persona)
        for message in script.messages:
            reply = (stopwatch := Stopwatch()).time_call(partial(agent.reply, message))
            if reply.source == "generator":
                turn_seconds += stopwatch.durations
                messages = build_prompt(script.persona, agent.history[:-1])
                inputs = tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
                )
                baseline.time_call(
                    partial(
                        model.generate, **inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False
                    )
                )
    median = float(np.median(turn_seconds)) if turn_seconds else None
    return {
        "generated_turns": len(turn_seconds),
        "generated_turn_median_ms": median and 1000 * median,
        "generated_turn_speedup": median and float(np.median(baseline.durations)) / median,
        "generator_peak_memory_mb": peak_bytes and peak_bytes / 1e6,
    }
