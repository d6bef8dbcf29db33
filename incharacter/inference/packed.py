"""A faster forward pass over the weights of a transformers model.

The linear layers skip padding, DeBERTa computes only the relative positions that occur, and a
classifier's last layer computes only the first token.
"""

from typing import Any

import torch
from torch import Tensor, nn

_MASKED_LOGIT = -1e4
_ROW_MULTIPLE = 128


def can_pack(config: Any) -> bool:
    """Return whether `PackedEncoder` supports the architecture that `config` describes."""
    if config.model_type in ("bert", "roberta", "xlm-roberta"):
        return getattr(config, "position_embedding_type", "absolute") == "absolute"
    return bool(
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and set(config.pos_att_type) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class PackedEncoder(nn.Module):
    """Hidden states of a BERT, RoBERTa or DeBERTa-v3 body, as [batch, tokens, width]."""

    def __init__(self, body: Any, max_tokens: int, first_token_only: bool, frozen: bool) -> None:
        """Wrap `body`, sharing its weights.

        Args:
            body: A transformers base model.
            max_tokens: The maximum sequence length.
            first_token_only: Whether to return only the first token's hidden state.
            frozen: Whether the weights are constant, so that position projections can be
                precomputed. False in training.
        """
        super().__init__()
        self.body = body
        self.first_token_only, self.frozen = first_token_only, frozen
        self.width: int = body.config.hidden_size
        self.head_count: int = body.config.num_attention_heads
        self.uses_relative_positions: bool = body.config.model_type == "deberta-v2"
        self.scale = (
            self.width // self.head_count * (3 if self.uses_relative_positions else 1)
        ) ** -0.5
        if self.uses_relative_positions:
            span = body.config.position_buckets
            distances = body.encoder.get_rel_pos(torch.zeros(1, max_tokens, 1))[0]
            self.buckets = nn.Buffer((distances + span).clamp(0, 2 * span - 1).to(body.device))
        if self.uses_relative_positions and frozen:
            with torch.no_grad():
                position_embeddings = body.encoder.get_rel_embedding()
                self.positions = nn.ModuleList(
                    nn.ParameterList(
                        map(nn.Parameter, self._project_positions(layer, position_embeddings))
                    )
                    for layer in body.encoder.layer
                )

    def _project_positions(self, layer: Any, positions: Tensor) -> list[Tensor]:
        """Return `positions` as `layer`'s queries and keys, each [heads, head width, positions]."""
        return [
            projection(positions)
            .view(len(positions), self.head_count, -1)
            .permute(1, 2, 0)
            .contiguous()
            for projection in self._get_projections(layer)[:2]
        ]

    def _get_position_tables(self, layer_index: int, used_buckets: Tensor) -> list[Tensor]:
        if self.frozen:
            return [
                table.index_select(2, used_buckets)
                for table in self.positions[layer_index].parameters()
            ]
        encoder = self.body.encoder
        return self._project_positions(
            encoder.layer[layer_index], encoder.get_rel_embedding()[used_buckets]
        )

    def _get_projections(self, layer: Any) -> tuple[nn.Module, nn.Module, nn.Module]:
        attention = layer.attention.self
        if self.uses_relative_positions:
            return attention.query_proj, attention.key_proj, attention.value_proj
        return attention.query, attention.key, attention.value

    def forward(self, input_ids: Tensor, token_type_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the last hidden states. All three inputs are [batch, tokens]."""
        batch_size, sequence_length = input_ids.shape
        token_indices = attention_mask.reshape(-1).nonzero()[:, 0]
        if not self.frozen:
            # torch caches a kernel per shape, so rounding up the row count saves memory.
            token_indices = nn.functional.pad(
                token_indices, (0, -len(token_indices) % _ROW_MULTIPLE)
            )
        # A padding position points at an arbitrary token, which attention masks out.
        packed_indices = (attention_mask.reshape(-1).cumsum(0) - 1).reshape(
            batch_size, sequence_length
        )
        embedded = self.body.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        hidden = embedded.reshape(-1, self.width).index_select(0, token_indices)
        padding_bias = ((1 - attention_mask) * _MASKED_LOGIT).to(hidden.dtype)[:, None, None, :]
        if self.uses_relative_positions:
            buckets = self.buckets[:sequence_length, :sequence_length]
            used_buckets = torch.arange(buckets.min(), buckets.max() + 1, device=buckets.device)  # type: ignore[call-overload]
            buckets = (buckets - buckets.min()).expand(
                batch_size, self.head_count, sequence_length, sequence_length
            )

        head_indices = (
            packed_indices[:, None, :] * self.head_count
            + torch.arange(self.head_count, device=packed_indices.device)[:, None]
        )
        head_width = self.width // self.head_count
        layers = self.body.encoder.layer
        for layer_index, layer in enumerate(layers):
            query, key, value = (
                nn.functional.embedding(head_indices, projection(hidden).reshape(-1, head_width))
                for projection in self._get_projections(layer)
            )
            scores = query @ key.transpose(2, 3)
            if self.uses_relative_positions:
                position_queries, position_keys = self._get_position_tables(
                    layer_index, used_buckets
                )
                content_to_position, position_to_content = (
                    query @ position_keys,
                    key @ position_queries,
                )
                scores = scores + content_to_position.gather(3, buckets)
                scores = scores + position_to_content.transpose(2, 3).gather(2, buckets)
            attended = ((scores * self.scale + padding_bias).softmax(-1) @ value).transpose(1, 2)
            if self.first_token_only and layer_index == len(layers) - 1:
                attended, hidden = attended[:, 0], hidden.index_select(0, packed_indices[:, 0])
                attended = attended.reshape(-1, self.width)
            else:
                attended = attended.reshape(-1, self.width).index_select(0, token_indices)
            hidden = layer.attention.output(attended, hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
        return (
            hidden[:, None]
            if self.first_token_only
            else nn.functional.embedding(packed_indices, hidden)
        )
