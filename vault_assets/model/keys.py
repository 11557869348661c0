"""A business key as text, in DuckDB's SQL, and its hash key. Tests hold both equal to what the dbt macros give."""

import hashlib
import re
from collections.abc import Sequence

from vault_assets.model.entities import Column, Hub
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name

SEPARATOR = "\x1f"


def given_key(hub: Hub, key: Sequence[str]) -> list[str]:
    """A key as a person types it."""
    if len(key) != len(hub.key):
        raise VaultError(f"Hub {hub.name} has {len(hub.key)} key part(s): {', '.join(hub.key)}. Give each in turn.")
    return [part.strip() for part in key]


def part_text(part: Column | str) -> str:
    """One part as the hub shows it. A string is a constant. This needs the macros of a scratch database."""
    if isinstance(part, str):
        return f"as_key({sql_literal(part)})"
    name = sql_name(part.name)
    if part.type == "timestamp":
        return f"strftime({name}, '%Y-%m-%d %H:%M:%S.%f')"
    if part.type.startswith("decimal") and not part.type.endswith(",0)"):
        return f"regexp_replace(rtrim(rtrim({name}::varchar, '0'), '.'), '^(-?)(\\.|$)', '\\10\\2')"
    return f"as_key({name})" if part.type == "text" else f"{name}::varchar"


def key_text(texts: Sequence[str], ignore_case: bool = False) -> str:
    """The parts' texts as one. Two keys are the same member of a hub exactly if this is equal."""
    text = f" || chr({ord(SEPARATOR)}) || ".join(f"coalesce({each}, '')" for each in texts)
    return f"upper({text})" if ignore_case else f"({text})"


def hash_key(text: str, hub: Hub, hash: str) -> bytes:
    """The hash key of a value of `key_text`."""

    def escaped(part: str) -> str:
        return "^^" + part.encode().hex() if re.search(r"^$|^\||\|$|\|\||\^\^", part) else part

    parts = (text.replace("ẞ", "ß") if hub.ignore_case else text).split(SEPARATOR)
    return hashlib.new(hash, "||".join(map(escaped, parts)).encode(), usedforsecurity=False).digest()
