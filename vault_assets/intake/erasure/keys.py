"""SQL that recognises a hub's key in a source's typed rows: as plain text, and by its salted hash."""

from collections.abc import Iterator, Mapping, Sequence

from vault_assets.archive.erasures import Erasure, Erasures
from vault_assets.model.entities import Column, Hub, Role, Source
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name


def key_text(
    parts: Sequence[Column | str], ignore_case: bool, standing_in: Mapping[Column, Column] | None = None
) -> str:
    """The parts as the hub shows them, in one text. A string is a constant."""
    texts = (
        sql_literal(part) if isinstance(part, str) else _canonical((standing_in or {}).get(part, part))
        for part in parts
    )
    text = " || chr(31) || ".join(f"coalesce({each}, '')" for each in texts)
    return f"upper({text})" if ignore_case else f"({text})"


def typed_key(hub: Hub, key: Sequence[str]) -> list[str]:
    """A key as a person gives it."""
    if len(key) != len(hub.key):
        raise VaultError(f"Hub {hub.name} has {len(hub.key)} key part(s): {', '.join(hub.key)}. Give each in turn.")
    return [part.strip() for part in key]


def salted(salt: str, label: str, text: str) -> str:
    return f"sha256({sql_literal(f'{salt}/{label}/')} || {text})"


def erased_roles(source: Source, erasures: Erasures) -> Iterator[tuple[Role, Erasure]]:
    return ((role, each) for each in erasures.decided for role in source.roles.values() if role.hub.name == each.hub)


def _canonical(column: Column) -> str:
    name = sql_name(column.name)
    if column.type == "timestamp":
        return f"strftime({name}, '%Y-%m-%d %H:%M:%S.%f')"
    if column.type.startswith("decimal") and not column.type.endswith(",0)"):
        return f"regexp_replace(rtrim(rtrim({name}::varchar, '0'), '.'), '^(-?)(\\.|$)', '\\10\\2')"
    return f"{name}::varchar"
