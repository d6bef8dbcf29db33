from dataclasses import replace

import numpy as np
import pytest
import torch

from incharacter.core.errors import InputError
from incharacter.training.loop import CHECKPOINT_FILE, Schedule, fit_module

SCHEDULE = Schedule(epochs=3, batch_size=8, learning_rate=0.05, checkpoint_seconds=0)
ROWS = np.random.default_rng(0).normal(size=(32, 4)).astype(np.float32)


def train_network(directory, schedule=SCHEDULE, rows=ROWS, base_seed=0, width=8, stop_at=None):
    """Train a small network with a frozen first layer. Return its weights and the step indices."""
    torch.manual_seed(base_seed)
    frozen = torch.nn.Linear(4, width).requires_grad_(False)
    module = torch.nn.Sequential(frozen, torch.nn.Dropout(0.2), torch.nn.Linear(width, 1))
    steps = []

    def record_step(step):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)

    def compute_loss(batch):
        return (module(torch.from_numpy(rows[batch])) - 1).square().mean()

    def build_batches(rng):
        return np.split(rng.permutation(len(rows)), 4)

    fit_module(module, compute_loss, build_batches, schedule, directory, [rows], record_step)
    return torch.nn.utils.parameters_to_vector(module.parameters()).tolist(), steps


@pytest.fixture
def interrupted_directory(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_network(tmp_path / "run", stop_at=5)
    return tmp_path / "run"


def test_resumed_run_matches_the_weights_of_an_uninterrupted_run(interrupted_directory, tmp_path):
    expected_weights, _ = train_network(tmp_path / "uninterrupted")
    assert train_network(interrupted_directory) == (expected_weights, list(range(5, 12)))
    assert train_network(tmp_path / "reseeded", replace(SCHEDULE, seed=1))[0] != expected_weights


@pytest.mark.parametrize(
    "change",
    [
        {"rows": ROWS[::-1]},
        {"width": 6},
        {"base_seed": 1},
        {"schedule": replace(SCHEDULE, epochs=4)},
        {"schedule": replace(SCHEDULE, learning_rate=0.1)},
        {"schedule": replace(SCHEDULE, seed=1)},
    ],
)
def test_changed_run_is_rejected_and_the_checkpoint_is_preserved(interrupted_directory, change):
    original_bytes = (interrupted_directory / CHECKPOINT_FILE).read_bytes()
    with pytest.raises(InputError, match="other data or options"):
        train_network(interrupted_directory, **change)
    assert (interrupted_directory / CHECKPOINT_FILE).read_bytes() == original_bytes


def test_corrupt_checkpoint_error_names_the_file(interrupted_directory):
    path = interrupted_directory / CHECKPOINT_FILE
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=f"{CHECKPOINT_FILE} is damaged"):
        train_network(interrupted_directory)


@pytest.mark.parametrize("checkpoint_seconds", [0, 1000])
def test_divergence_raises_an_input_error(tmp_path, checkpoint_seconds):
    divergent_schedule = replace(
        SCHEDULE, learning_rate=1e30, checkpoint_seconds=checkpoint_seconds
    )
    with pytest.raises(InputError, match=r"diverged.*`learning_rate`"):
        train_network(tmp_path, divergent_schedule)
