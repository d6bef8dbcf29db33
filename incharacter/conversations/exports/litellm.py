"""LiteLLM's StandardLoggingPayload, and the rows of its spend logs."""

import re

from incharacter.conversations.exports.calls import convert_call, has_input
from incharacter.conversations.exports.messages import Rows
from incharacter.conversations.exports.values import JsonObject, get_string
from incharacter.core.errors import InputError

_CHAT_CALL_TYPE = re.compile(
    r"|_?a?(?:(?:text_)?completion|responses\w*|anthropic_messages|generate_content\w*|realtime"
    r"|pass_through_endpoint|llm_passthrough_route)"
)
_PAYLOAD_KEYS = ("startTime", "response_cost", "spend", "litellm_call_id")


def convert_record(record: JsonObject) -> Rows | None:
    """Return the rows of a LiteLLM record, or None for any other record."""
    if "call_type" not in record or record.keys().isdisjoint(_PAYLOAD_KEYS):
        return None
    is_chat = _CHAT_CALL_TYPE.fullmatch(get_string(record, "call_type"))
    if not is_chat or record.get("status") == "failure":
        return []
    # A spend log's `messages` is "{}" except for realtime calls.
    requests = (record.get("proxy_server_request"), record.get("messages"))
    if (request := next(filter(has_input, requests), None)) is None:
        raise InputError(
            "the LiteLLM record has no messages: the prompt was not captured. "
            "Spend logs need store_prompts_in_spend_logs."
        )
    identifier = get_string(record, "session_id", "id", "request_id")
    return convert_call(identifier, request, record.get("response"))
