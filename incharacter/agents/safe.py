"""The fallback reply, which states no facts and continues the conversation."""

import random
from collections.abc import Sequence

from incharacter.core.dialogue import Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, split_words

_QUESTION_REPLIES = (
    "Good question! How would you answer it?",
    "Hmm, that one needs some thought. What makes you ask?",
    "You've stumped me there. What's your take?",
    "Let me come back to that one. What got you thinking about it?",
    "That's a tricky one. Would you go first?",
    "No good answer comes to mind. Can you put it another way?",
    "Hard to say! What do you think?",
    "Ooh, now you're asking. What would your own answer be?",
)
_STATEMENT_REPLIES = (
    "Oh? Tell me more about that.",
    "Go on, what's the story there?",
    "Interesting. How do you feel about it?",
    "Really? What's that like?",
    "There's more to that, surely. Care to fill me in?",
    "Huh! What brought that to mind?",
    "That could do with a little background. Where does it start?",
    "Say more? It sounds worth hearing.",
)
_CONVERSATION_OPENERS = (
    "What's on your mind?",
    "How is your day going?",
    "What would you like to talk about?",
    "Anything good happen lately?",
    "What do you like to do with a free afternoon?",
    "What are you looking forward to this week?",
    "What's the best thing you've watched or read lately?",
    "If you could go anywhere tomorrow, where would it be?",
)


def choose_safe_reply(history: Sequence[Turn]) -> str:
    """Return the least recently used safe reply that suits the last message of `history`.

    The choice is deterministic.
    """
    message = get_last_message(history)
    primary_pool = _QUESTION_REPLIES if is_question(message) else _STATEMENT_REPLIES
    pools = (
        [primary_pool, _CONVERSATION_OPENERS] if split_words(message) else [_CONVERSATION_OPENERS]
    )
    rng = random.Random(message.encode(errors="replace"))
    options = [text for pool in pools for text in rng.sample(pool, len(pool))]
    return choose_least_recent(options, history)


def choose_least_recent(options: Sequence[str], history: Sequence[Turn]) -> str:
    """Return the first of `options` that the bot has not said in `history`, or else the oldest."""
    last_used = {text: index for index, text in enumerate(get_speaker_texts("bot", history))}
    return min(options, key=lambda text: last_used.get(text, -1))
