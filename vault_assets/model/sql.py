"""Users' text and names, made safe for SQL."""

from collections.abc import Iterable
from datetime import datetime


def sql_literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def sql_name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def sql_names(identifiers: Iterable[str]) -> str:
    return ", ".join(map(sql_name, dict.fromkeys(identifiers)))


def sql_time(utc: datetime) -> str:
    return f"timestamp '{utc:%F %T.%f}'"


def any_of(conditions: Iterable[str]) -> str:
    """Whether any of the conditions holds. The result is never NULL, and false for an empty list."""
    return f"coalesce({' or '.join(conditions) or 'false'}, false)"
