"""SQL that recognises a hub's key in a source's typed rows: as plain text, and by its salted hash."""

from collections.abc import Iterator, Mapping, Sequence

from vault_assets.archive.erasures import Erasure, Erasures
from vault_assets.model.entities import Column, Hub, Role, Source, sql_type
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


def slipped_keys(role: Role, ignore_case: bool, positions: Mapping[Column, Sequence[int]], width: int) -> str:
    """A query for every `key` that the ragged rows of the table `raw` could carry, with their `row`.

    A field has moved by no more places than its row has fields too many or too few.
    """
    cells = {column: Column(f"cell_{number}", column.type) for number, column in enumerate(role.columns)}
    rows = f"select row, _cells, len(_cells) - {width} as excess from raw where _cells is not null"
    for column, cell in cells.items():
        near = "_cells"
        if found := positions.get(column):
            near += f"[greatest({min(found) + 1} + least(excess, 0), 1):{max(found) + 1} + greatest(excess, 0)]"
        value = f"try_cast(tidy(unnest({near} || [null])) as {sql_type(column.type)})"
        rows = f"select *, {value} as {cell.name} from ({rows})"
    return f"select row, {key_text(role.parts, ignore_case, cells)} as key from ({rows})"


def erased_roles(source: Source, erasures: Erasures) -> Iterator[tuple[Role, Erasure]]:
    return ((role, each) for each in erasures.decided for role in source.roles.values() if role.hub.name == each.hub)


def _canonical(column: Column) -> str:
    name = sql_name(column.name)
    if column.type == "timestamp":
        return f"strftime({name}, '%Y-%m-%d %H:%M:%S.%f')"
    if column.type.startswith("decimal") and not column.type.endswith(",0)"):
        return f"regexp_replace(rtrim(rtrim({name}::varchar, '0'), '.'), '^(-?)(\\.|$)', '\\10\\2')"
    return f"{name}::varchar"
