"""ESIM (Chen et al. 2017) and InferSent (Conneau et al. 2017), over frozen word vectors."""

import torch
from torch import Tensor, nn

from incharacter.nli.labels import LABELS

_MASKED_LOGIT = -1e4


class _BiLSTM(nn.Module):
    """Two LSTMs over padded batches, which run much faster on a CPU than one over packed ones."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(width, hidden, batch_first=True)
        self.backwards = nn.LSTM(width, hidden, batch_first=True)

    def encode_sequence(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Return the states of `inputs` as [batch, tokens, 2 * hidden], zero outside `mask`."""
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        positions = torch.arange(mask.shape[1], device=mask.device)
        reversed_positions = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        backwards = self.backwards(inputs[rows, reversed_positions])[0][rows, reversed_positions]
        return torch.cat([self.forwards(inputs)[0], backwards], -1) * mask[..., None]


def _max_pool(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], _MASKED_LOGIT).amax(1)


class RecurrentNetwork(nn.Module):
    """A base class that takes a pair as two segments of one sequence, as a transformer does."""

    vectors: Tensor

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)

    @property
    def device(self) -> torch.device:
        """The device of the word vectors."""
        return self.vectors.device

    def forward(self, input_ids: Tensor, token_type_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return logits as [batch, classes]. All three inputs are [batch, tokens]."""
        segments = []
        for segment in (0, 1):
            in_segment = (token_type_ids == segment) & attention_mask.bool()
            lengths = in_segment.sum(1)
            positions = torch.argsort(~in_segment, dim=1, stable=True)[:, : int(lengths.max())]
            segments += [
                self.vectors[input_ids.gather(1, positions)],
                in_segment.gather(1, positions),
            ]
        return self.classify_pair(*segments)

    def classify_pair(self, a: Tensor, a_mask: Tensor, b: Tensor, b_mask: Tensor) -> Tensor:
        """Return the logits for the sentences `a` and `b`, given `a_mask` and `b_mask`."""
        raise NotImplementedError


class ESIM(RecurrentNetwork):
    """Encode, align softly, compose the enhanced states, pool by mean and maximum, classify."""

    def __init__(self, vectors: Tensor, hidden: int) -> None:
        super().__init__(vectors)
        self.dropout = nn.Dropout(0.3)
        self.encoder = _BiLSTM(vectors.shape[1], hidden)
        self.projection = nn.Sequential(nn.Linear(8 * hidden, hidden), nn.ReLU(), self.dropout)
        self.composer = _BiLSTM(hidden, hidden)
        self.classifier = nn.Sequential(
            self.dropout,
            nn.Linear(8 * hidden, hidden),
            nn.Tanh(),
            self.dropout,
            nn.Linear(hidden, len(LABELS)),
        )

    def classify_pair(self, a: Tensor, a_mask: Tensor, b: Tensor, b_mask: Tensor) -> Tensor:
        """Return the logits for the sentences `a` and `b`, given `a_mask` and `b_mask`."""
        a = self.encoder.encode_sequence(self.dropout(a), a_mask)
        b = self.encoder.encode_sequence(self.dropout(b), b_mask)
        pooled = self._compose(a, a_mask, b, b_mask) + self._compose(b, b_mask, a, a_mask)
        logits: Tensor = self.classifier(torch.cat(pooled, -1))
        return logits

    def _compose(
        self, sentence: Tensor, mask: Tensor, other: Tensor, other_mask: Tensor
    ) -> list[Tensor]:
        alignment = (sentence @ other.transpose(1, 2)).masked_fill(
            ~other_mask[:, None], _MASKED_LOGIT
        )
        aligned = alignment.softmax(-1) @ other
        enhanced = torch.cat([sentence, aligned, sentence - aligned, sentence * aligned], -1)
        states = self.composer.encode_sequence(self.projection(enhanced), mask)
        return [states.sum(1) / mask.sum(1, keepdim=True), _max_pool(states, mask)]


class InferSent(RecurrentNetwork):
    """Encode each sentence alone by a max-pooled BiLSTM, and classify [u, v, |u - v|, u * v]."""

    def __init__(self, vectors: Tensor, hidden: int) -> None:
        super().__init__(vectors)
        self.dropout = nn.Dropout(0.2)
        self.encoder = _BiLSTM(vectors.shape[1], hidden)
        self.classifier = nn.Sequential(
            self.dropout, nn.Linear(8 * hidden, 512), nn.Tanh(), nn.Linear(512, len(LABELS))
        )

    def classify_pair(self, a: Tensor, a_mask: Tensor, b: Tensor, b_mask: Tensor) -> Tensor:
        """Return the logits for the sentences `a` and `b`, given `a_mask` and `b_mask`."""
        u = _max_pool(self.encoder.encode_sequence(self.dropout(a), a_mask), a_mask)
        v = _max_pool(self.encoder.encode_sequence(self.dropout(b), b_mask), b_mask)
        logits: Tensor = self.classifier(torch.cat([u, v, (u - v).abs(), u * v], -1))
        return logits


ARCHITECTURES = {"esim": ESIM, "infersent": InferSent}
