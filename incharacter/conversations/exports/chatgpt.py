"""The conversations.json of ChatGPT's data export."""

from incharacter.conversations.exports.messages import (
    Messages,
    Rows,
    build_conversation_rows,
    build_messages,
)
from incharacter.conversations.exports.trees import select_branch
from incharacter.conversations.exports.values import (
    JsonObject,
    get_object,
    get_string,
    require_object,
)
from incharacter.core.errors import InputError


def convert_record(record: JsonObject) -> Rows | None:
    """Return the row of a conversation's current branch, or None for any other record."""
    if "mapping" not in record or record.keys().isdisjoint(("current_node", "create_time")):
        return None
    nodes = require_object(record["mapping"], "mapping")
    messages = [
        message
        for node in select_branch(nodes, get_string(record, "current_node"), "parent")
        if node.get("message") is not None
        for message in _convert_message(require_object(node["message"], "a node's message"))
    ]
    return build_conversation_rows(get_string(record, "conversation_id", "id"), messages)


def _convert_message(message: JsonObject) -> Messages:
    metadata, content = get_object(message, "metadata"), get_object(message, "content")
    if context := get_object(metadata, "user_context_message_data"):
        # The other custom instruction, `about_user_message`, describes the user.
        return build_messages("system", context.get("about_model_message"))
    if not (role := get_string(get_object(message, "author"), "role")) or not content:
        raise InputError("a message needs an author's role and a content object")
    if (
        role not in ("system", "user", "assistant")
        or metadata.get("is_visually_hidden_from_conversation")
        or message.get("recipient") not in (None, "all")
        or message.get("channel") == "analysis"
        or content.get("content_type") not in (None, "text", "multimodal_text")
    ):
        return []
    if content.get("parts") is None:
        raise InputError(f"the {role} message has no parts: its text was not exported")
    return build_messages(role, content["parts"])
