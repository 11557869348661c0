"""Older formats of the ledger, in today's shape."""

from typing import Any


def from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """The stored files stay as they are. Format 1 kept no verdicts, so `format` stays 1 until intake has added them."""
    entries = [entry | {"stored": {"sha256": entry["sha256"]}} for entry in document["entries"]]
    decisions, last = [], dict[int, str]()
    for decision in document["decisions"]:
        if (last.get(decision["entry"]), decision["action"]) == ("withdraw", "accept"):  # it meant both
            decisions.append(decision | {"action": "restore"})
        decisions.append(decision)
        last[decision["entry"]] = decision["action"]
    return {"format": 1, "entries": entries, "decisions": decisions}
