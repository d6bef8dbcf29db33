"""OpenAI's chat completions: served by our own bot, or guarded on their way from another."""
