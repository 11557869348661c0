"""Users' names and text, made safe for SQL and for Jinja."""

import json
from collections.abc import Iterable
from typing import Any

from vault_assets.model.entities import Column

_PLAIN = {"ldts", "ledts", "sdts", "rsrc", "is_active", "change", "hashdiff", "is_deleted", "is_current", "hk"}
_WIDTH = 110


def quoted(name: str) -> str:
    """A column's name. Those that the vault makes up need no quotes, and the SQL reads better without."""
    is_plain = name in _PLAIN or (name.isascii() and name.startswith(("_", "hk_", "ldts_")))
    return name if is_plain else f'"{name}"'


def names(columns: Iterable[Column]) -> list[str]:
    return [quoted(column.name) for column in columns]


def jinja(value: Any, indent: str = "") -> str:
    """A Jinja literal, broken over lines where it is long."""
    flat = _flat(value)
    if len(indent + flat) <= _WIDTH or not isinstance(value, dict | list | tuple):
        return flat
    inner = indent + "    "
    if isinstance(value, dict):
        return "{\n" + "".join(f"{inner}{_flat(k)}: {jinja(v, inner)},\n" for k, v in value.items()) + indent + "}"
    return "[\n" + "".join(f"{inner}{jinja(item, inner)},\n" for item in value) + indent + "]"


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flat(key)}: {_flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flat, value)) + "]"
    if isinstance(value, str):  # no scanner of dbt's can then take a brace in the text for Jinja
        return repr(value).replace("{", r"\x7b").replace("}", r"\x7d")
    return "none" if value is None else json.dumps(value)
