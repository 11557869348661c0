"""Change events as the tools write them."""

import json

MS = 1767607200000
"""10:00 on 5 January 2026."""


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def event(op, minute, after=None, before=None, **position):
    """Debezium's, that many minutes after `MS`."""
    return {"before": before, "after": after, "source": {"ts_ms": MS + int(minute * 60_000), **position}, "op": op}


def row(id, value):
    return {"id": id, "value": value}
