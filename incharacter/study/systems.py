"""The agents that a study compares."""

from incharacter.agents.agent import Agent
from incharacter.study.design import Design


def load_systems(design: Design) -> dict[str, Agent]:
    """Return an agent for each system of `design`. A study of transcripts has none."""
    systems = {} if design.transcripts else design.systems
    return {name: Agent.from_config(config) for name, config in systems.items()}
