"""Model files of format 1, rewritten as format 2. This works on the JSON alone."""

from typing import Any


def lift(node: Any) -> Any:
    """A document of format 1, or any part of one, as format 2 holds it."""
    if isinstance(node, list):
        return [lift(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: lift(value) for key, value in node.items()}
    match node:
        case {"record": ["Encoder", {"roles": {"record": ["Roles", dict(roles)]}} as encoder]}:
            encoder["formula"], roles["formula"] = roles["formula"], None
    return node
