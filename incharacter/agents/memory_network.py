"""The forward pass of the key-value memory network.

It uses only functions that numpy and torch share, so training and inference run the same code and
inference needs no torch.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from incharacter.core.dialogue import Turn
from incharacter.core.text import normalize_text

WEIGHTS_FILE = "memory.safetensors"
KEY_COUNT = 16
CONTEXT_TURNS = 3
FEATURE_COUNT = 12
PROJECTIONS = (
    *("context", "message", "persona_hop", "own_hop", "value_hop"),
    *("answer", "persona_match", "own_match", "partner_match"),
)
_INVERSE_TEMPERATURE = 20.0


class Memory(NamedTuple):
    """Unit vectors, as [batch, slots, width]. A slot of zeros is empty; each part needs a slot."""

    context: Any
    message: Any
    persona: Any
    bot: Any
    partner: Any
    keys: Any
    values: Any


def format_context(history: Sequence[Turn]) -> str:
    """Join the last turns of `history`, newest first, so that the message is always first."""
    return " | ".join(normalize_text(turn.text) for turn in reversed(history[-CONTEXT_TURNS:]))


def score_candidates(xp: Any, weights: Mapping[str, Any], memory: Memory, candidates: Any) -> Any:
    """Return the log-odds of `candidates` under `weights` and `memory`, as [batch, candidates].

    `xp` is numpy or torch. `candidates` is [batch, candidates, width], or [candidates, width] if
    all rows share them.
    """

    def project_vectors(name: str, vectors: Any) -> Any:
        low_rank = vectors @ weights[f"{name}_down"] @ weights[f"{name}_up"]
        return vectors * weights[f"{name}_gain"] + low_rank

    def normalize_vectors(vectors: Any) -> Any:
        return vectors / xp.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-8)

    def compute_similarities(left: Any, right: Any) -> Any:
        return left @ right.swapaxes(1, 2)

    def compute_attention(name: str, query: Any, keys: Any) -> Any:
        """Return attention weights with a learnt sink, so that all may be near zero."""
        exponentials = xp.exp(
            _INVERSE_TEMPERATURE * (compute_similarities(query, keys) - weights[f"{name}_sink"])
        )
        exponentials = exponentials * compute_similarities(
            xp.ones_like(query), keys * keys
        )  # 0 for an empty slot, else 1
        return exponentials / (exponentials.sum(-1, keepdims=True) + 1)

    def take_maximum(similarities: Any) -> Any:
        return xp.amax(similarities, axis=-1).clip(0, None)

    context, message, persona, bot, partner, keys, values = memory
    # The first hop reads the persona and the bot's turns; the second reads the bank's exchanges.
    answer_query = normalize_vectors(project_vectors("answer", message))
    key_attention = compute_attention("value_hop", message, keys)
    query = normalize_vectors(
        project_vectors("context", context)
        + project_vectors("message", message)
        + project_vectors(
            "persona_hop", compute_attention("persona_hop", answer_query, persona) @ persona
        )
        + project_vectors("own_hop", compute_attention("own_hop", answer_query, bot) @ bot)
        + project_vectors("value_hop", key_attention @ values)
    )
    query_similarity = compute_similarities(candidates, query)[..., 0]
    value_similarities = compute_similarities(candidates, values)
    features = [
        query_similarity,
        compute_similarities(candidates, message)[..., 0],
        compute_similarities(candidates, answer_query)[..., 0],
        take_maximum(compute_similarities(candidates, persona)),
        take_maximum(
            compute_similarities(
                candidates, normalize_vectors(project_vectors("persona_match", persona))
            )
        ),
        take_maximum(compute_similarities(candidates, bot)),
        take_maximum(
            compute_similarities(candidates, normalize_vectors(project_vectors("own_match", bot)))
        ),
        take_maximum(
            compute_similarities(
                candidates, normalize_vectors(project_vectors("partner_match", partner))
            )
        ),
        (value_similarities * key_attention).sum(-1),
        take_maximum(value_similarities * compute_similarities(message, keys)),
        take_maximum(compute_similarities(message, keys)) + 0 * query_similarity,
        take_maximum(compute_similarities(answer_query, persona)) + 0 * query_similarity,
    ]
    stacked = xp.stack(features, -1)
    hidden = xp.tanh(4 * stacked @ weights["hidden"] + weights["hidden_bias"])
    return (
        _INVERSE_TEMPERATURE * (stacked @ weights["linear"])
        + 4 * (hidden @ weights["output"])
        + weights["bias"]
    )
