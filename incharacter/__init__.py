"""A chatbot that does not contradict itself."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from incharacter.core.dialogue import Candidate, Persona, Reply, Turn, Verdict
from incharacter.core.errors import InCharacterError, InputError, ModelError
from incharacter.core.openmp import configure_openmp

if TYPE_CHECKING:
    from incharacter.agents.agent import Agent
    from incharacter.agents.coherence import CoherenceScorer
    from incharacter.agents.config import AgentConfig
    from incharacter.agents.reasoner import Reasoner
    from incharacter.agents.rerank import Reranking
    from incharacter.guard.guard import Guard
    from incharacter.nli.checker import Case, Checker

__all__ = [
    "Agent",
    "AgentConfig",
    "Candidate",
    "Case",
    "Checker",
    "CoherenceScorer",
    "Guard",
    "InCharacterError",
    "InputError",
    "ModelError",
    "Persona",
    "Reasoner",
    "Reply",
    "Reranking",
    "Turn",
    "Verdict",
]

configure_openmp(sys.platform, os.environ)

# Imported on first use, so that `--help` loads no model library.
_LAZY_MODULES = {
    "Agent": "agents.agent",
    "AgentConfig": "agents.config",
    "CoherenceScorer": "agents.coherence",
    "Reasoner": "agents.reasoner",
    "Reranking": "agents.rerank",
    "Guard": "guard.guard",
    "Case": "nli.checker",
    "Checker": "nli.checker",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'incharacter' has no attribute {name!r}")
    return getattr(import_module(f"incharacter.{_LAZY_MODULES[name]}"), name)
