import os
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from incharacter import Agent, AgentConfig

from .tiny_models import tiny, tiny_checkpoints, unexported  # noqa: F401 - fixtures

# Parallel workers share the cores, so each model runs on one thread.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(INCHARACTER_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def loaded_agent():
    return Agent.load(generator=None)


@pytest.fixture(scope="session")
def default_agent(checker):
    """The agent with its generator."""
    return Agent.from_config(AgentConfig(), checker=checker)


@pytest.fixture
def agent(loaded_agent):
    """The retrieval agent, with no persona or history yet."""
    loaded_agent.reset([])
    return loaded_agent


@pytest.fixture(scope="session")
def checker(loaded_agent):
    return loaded_agent.checker


@pytest.fixture
def tiny_data(tmp_path):
    """A writable data directory with a few synthetic examples of every data set."""
    return shutil.copytree(Path(__file__).parent / "tiny_data", tmp_path / "tiny_data")


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("INCHARACTER_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("INCHARACTER_DATA is not set to a directory")
    return Path(directory)


@pytest.fixture
def closed_address():
    """A local address at which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{bound.getsockname()[1]}"
