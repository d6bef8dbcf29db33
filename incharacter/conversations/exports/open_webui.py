"""The chat exports of Open WebUI."""

import re

from incharacter.conversations.exports.messages import (
    Messages,
    Rows,
    build_conversation_rows,
    build_messages,
    convert_message,
    convert_messages,
)
from incharacter.conversations.exports.trees import select_branch
from incharacter.conversations.exports.values import (
    JsonObject,
    get_object,
    get_string,
    require_objects,
)

_COLLAPSED_BLOCK = re.compile(
    r'<details type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>|\Z)', re.S
)


def convert_record(record: JsonObject) -> Rows | None:
    """Return the row of a chat's current branch, or None for any other record."""
    wrapped = get_object(record, "chat")
    chat = wrapped or record  # The legacy format has no `chat` wrapper.
    history = get_object(chat, "history")
    if "currentId" not in history and "messages" not in wrapped:
        return None
    if nodes := get_object(history, "messages"):
        branch = select_branch(nodes, get_string(history, "currentId"), "parentId")
    else:
        branch = require_objects(chat.get("messages"), "chat.messages")
    system = get_object(chat, "params").get("system") or chat.get("system")
    messages = [message for node in branch for message in _convert_node(node)]
    identifier = get_string(record, "id") or get_string(chat, "id")
    return build_conversation_rows(identifier, build_messages("system", system) + messages)


def _convert_node(node: JsonObject) -> Messages:
    content = node.get("content")
    if node.get("role") == "assistant":
        if not content and node.get("output"):
            return convert_messages(node["output"], "assistant")
        if isinstance(content, str):
            content = _COLLAPSED_BLOCK.sub("", content)
    return convert_message({"role": node.get("role"), "content": content})
