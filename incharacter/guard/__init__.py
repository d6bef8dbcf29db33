"""Keep any chat model in character: review each reply, retry, and fall back. No HTTP code."""
