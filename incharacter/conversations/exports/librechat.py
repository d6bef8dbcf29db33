"""The JSON export of a LibreChat conversation."""

from incharacter.conversations.exports.messages import (
    Messages,
    Rows,
    build_conversation_rows,
    build_messages,
    convert_message,
)
from incharacter.conversations.exports.trees import select_branch
from incharacter.conversations.exports.values import (
    JsonObject,
    get_first,
    get_object,
    get_string,
    require_objects,
)
from incharacter.core.errors import InputError

_NO_PARENT = "00000000-0000-0000-0000-000000000000"


def convert_record(record: JsonObject) -> Rows | None:
    """Return the row of a conversation's newest branch, or None for any other record."""
    if "conversationId" not in record:
        return None
    items = get_first(record, "messagesTree", "messages")
    has_author = isinstance(items, list) and any("isCreatedByUser" in get_object(i) for i in items)
    if not has_author and "exportAt" not in record:
        return None
    options = get_object(record, "options")
    messages = build_messages("system", get_first(options, "promptPrefix", "instructions"))
    for node in _select_newest_branch(require_objects(items, "messages")):
        messages += _convert_node(node)
    rows = build_conversation_rows(get_string(record, "conversationId"), messages)
    name = get_string(options, "modelLabel", "chatGptLabel")
    return [row | {"name": name} for row in rows] if name else rows


def _select_newest_branch(items: list[JsonObject]) -> list[JsonObject]:
    """`items` is a tree in depth-first order, or its roots with nested `children`."""
    if not items:
        return []
    nodes = {get_string(item, "messageId"): item for item in items}
    root_ids = (_NO_PARENT, get_string(items[0], "parentMessageId"))
    branch = select_branch(nodes, get_string(items[-1], "messageId"), "parentMessageId", root_ids)
    if not branch:
        raise InputError("the messages form a cycle: the last is the parent of the first")
    while children := require_objects(branch[-1].get("children"), "children"):
        branch.append(children[-1])
    return branch


def _convert_node(node: JsonObject) -> Messages:
    if not isinstance(node.get("isCreatedByUser"), bool):
        raise InputError("a message's isCreatedByUser must be true or false")
    if node.get("error"):
        return []
    role = "user" if node["isCreatedByUser"] else "assistant"
    return convert_message({"role": role, "content": node.get("content") or node.get("text")})
