import numpy as np
import pytest
import torch

from incharacter.agents.memory_network import Memory, score_candidates
from incharacter.training.memory import create_initial_weights


def create_unit_vectors(slots):
    """Return random unit vectors that are similar enough to receive attention."""
    return torch.nn.functional.normalize(torch.randn(2, slots, 8) + 1, dim=-1)


@pytest.fixture
def network_inputs():
    torch.manual_seed(0)
    weights = {
        name: weight + 0.1 * torch.randn_like(weight)
        for name, weight in create_initial_weights(8).items()
    }
    return weights, Memory(*map(create_unit_vectors, (1, 1, 3, 2, 2, 4, 4))), create_unit_vectors(5)


def test_numpy_and_torch_give_the_same_scores(network_inputs):
    weights, memory, candidates = network_inputs
    arrays = {name: value.numpy() for name, value in weights.items()}
    actual = score_candidates(
        np, arrays, Memory(*(part.numpy() for part in memory)), candidates.numpy()
    )
    np.testing.assert_allclose(actual, score_candidates(torch, *network_inputs), atol=1e-3)


@pytest.mark.parametrize("part", ["persona", "bot", "partner"])
def test_scores_depend_on_memory_contents_but_not_on_order_or_empty_slots(network_inputs, part):
    weights, memory, candidates = network_inputs

    def compute_scores(slots):
        return score_candidates(torch, weights, memory._replace(**{part: slots}), candidates)

    slots = getattr(memory, part)
    padded = torch.cat([torch.zeros_like(slots), slots.flip(1)], 1)
    assert torch.allclose(compute_scores(padded), compute_scores(slots), atol=1e-3)
    assert not torch.allclose(
        compute_scores(create_unit_vectors(2)), compute_scores(slots), atol=1e-2
    )
