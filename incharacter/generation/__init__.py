"""Candidate generators: a local chat model, or one behind an OpenAI-compatible URL."""
