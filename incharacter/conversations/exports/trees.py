"""Select one branch of a tree of messages."""

from collections.abc import Container

from incharacter.conversations.exports.values import JsonObject, get_string, require_object
from incharacter.core.errors import InputError


def select_branch(
    nodes: JsonObject, leaf_id: str, parent_key: str, root_ids: Container[str] = ()
) -> list[JsonObject]:
    """Return the nodes from the root to `leaf_id`. A parent in `root_ids` marks the root."""
    if nodes and not leaf_id:
        raise InputError("the conversation does not name the last message of its current branch")
    branch: dict[str, JsonObject] = {}
    node_id = leaf_id
    while node_id and node_id not in root_ids:
        if node_id in branch:
            raise InputError(f"the messages form a cycle at {node_id[:80]!r}")
        if node_id not in nodes:
            raise InputError(f"the current branch refers to a missing message, {node_id[:80]!r}")
        branch[node_id] = require_object(nodes[node_id], "a message")
        node_id = get_string(branch[node_id], parent_key)
    return list(reversed(branch.values()))
