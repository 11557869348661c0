"""The patterns of a source's `files`, such as {year}/{month}/{day}/*.csv."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache

from vault_assets.model.errors import hint

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DIGITS = dict.fromkeys(_CALENDAR, r"\d{1,2}") | {"year": r"\d{4}", "epoch": r"\d{9,10}", "epoch_ms": r"\d{12,13}"}
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_MAX_WILDCARDS = 5
"""Each wildcard multiplies the time that matching a path can take, so their number is limited."""


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Raises ValueError for a pattern that cannot give a time."""
    parts, fields = [], set[str]()
    for token in filter(None, re.split(r"(\{.*?\}|\*\*/?|[*?])", pattern)):
        if token[0] != "{":
            parts.append(_WILDCARDS.get(token) or re.escape(token))
        elif (field := token[1:-1]) not in _DIGITS:
            raise ValueError(f"unknown field {token}{hint(field, _DIGITS)}")
        else:
            parts.append(f"(?P={field})" if field in fields else f"(?P<{field}>{_DIGITS[field]})")
            fields.add(field)
    given = fields.intersection(_CALENDAR)
    if lacking := [field for field in _CALENDAR[: len(given)] if field not in given]:
        raise ValueError(f"the pattern lacks {{{lacking[0]}}}")
    if len(re.findall(r"\*+", pattern)) > _MAX_WILDCARDS:
        raise ValueError(f"a pattern has at most {_MAX_WILDCARDS} stars")
    return re.compile("".join(parts) + r"(?:\.gz|\.zst)?")


def matched_time(match: re.Match[str]) -> datetime | None:
    """None if the pattern has no fields. Raises ValueError if the numbers are no time."""
    fields = {name: int(digits) for name, digits in match.groupdict().items()}
    if fields.keys() - _CALENDAR:
        milliseconds = fields.get("epoch_ms") or 1000 * fields.get("epoch", 0)
        return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
    return datetime(**{"month": 1, "day": 1} | fields, tzinfo=None) if fields else None
