"""Ranking, re-ranking, and the agent that runs all stages of a turn."""
