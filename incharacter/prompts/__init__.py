"""Who replies to a list of OpenAI messages, and which facts hold for that character."""

from incharacter.prompts.reader import Prompt, parse_system_messages, read_prompt, stated_facts

__all__ = ["Prompt", "parse_system_messages", "read_prompt", "stated_facts"]
