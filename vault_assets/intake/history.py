"""A source's `history`: versions from another tool, which become its changes before the first delivery."""

from dataclasses import replace
from datetime import datetime

from vault_assets.model.entities import Column, Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_name, sql_time

FROM = Column("_from", "timestamp", headers=("_from",))
TO = Column("_to", "timestamp", headers=("_to",), optional=True)
RECORD_SOURCE = Column("_rsrc", "text", headers=("_record_source",), optional=True)
IS_DELETED = Column("_is_gone", "boolean", headers=("dbt_is_deleted",), optional=True)
"""A dbt snapshot with `hard_deletes: new_record` marks a deletion so."""

_GAP = "interval 1 second"
"""Some tools end a version just before the next one begins."""


def history_file(source: Source) -> str:
    """Its name in the ledger. Other settings make it another read."""
    assert source.spec.history
    return f"history/{source.spec.history.model}-{fingerprint(source.spec.history.model_dump())[:8]}.parquet"


def as_history_source(source: Source) -> Source:
    """The source that the archived versions are typed as. They have no envelope, and may lack a change's marks."""
    own = {
        column: replace(
            column,
            headers=(column.name, *source.declared.columns[column.name].header),
            occurrence=False,
            optional=column.optional or column in source.describing or not column.store,
        )
        for column in source.read_columns
        if column.name in source.declared.columns
    }
    unset = dict.fromkeys(("feed", "keep_when", "truncated_when", "deleted_when"))
    marker = own.get(source.deleted_when) if source.deleted_when else None
    settings = unset | {"kind": "changes", "format": FormatSpec(), "format_by_file": {}, "history": None, "model": "-"}
    settings |= {"deleted_when": source.spec.deleted_when} if marker else {}
    return replace(
        source,
        spec=source.spec.model_copy(update=settings),
        read_columns=(*own.values(), FROM, TO, RECORD_SOURCE, IS_DELETED),
        key=tuple(own[column] for column in source.key),
        time=FROM,
        sequence=(TO, IS_DELETED),
        position=(),
        within=(),
        deleted_when=marker,
        truncated_when=None,
        previous_key=(),
    )


def history_changes(source: Source, versions: str, before: datetime | None) -> str:
    """A query for the changes before a time: each version at its start, and a deletion where none follows its end."""
    key, columns = sql_name(source.key_column), dict.fromkeys([*source.by_name, source.key_column])
    selected = ", ".join([*map(sql_name, columns), "_entry", "_rsrc"])
    limit = sql_time(before) if before else "timestamp '9000-01-01'"
    ended = "false" if source.kind == "events" else f"_to >= _from and coalesce(_next > _to + {_GAP}, true)"
    return f"""
        with versions as (
            select *, row_number() over in_time as _place, lead(_from) over in_time as _next
            from {versions} window in_time as (partition by {key} order by _from, _to nulls last, _row)
        )
        from (
            select {selected}, _from as _ldts, _is_deleted or coalesce(_is_gone, false) as _is_deleted,
                2 * _place as _row
            from versions
            union all
            select {selected}, _to, true, 2 * _place + 1 from versions where {ended}
        )
        where _ldts < {limit} and _ldts < timestamp '9000-01-01'"""


def history_state(source: Source, versions: str, at: datetime) -> str:
    """A query for the rows that are alive just before a time, as a snapshot's."""
    last = f"qualify row_number() over (partition by {sql_name(source.key_column)} order by _row desc) = 1"
    changes = history_changes(source, versions, at)
    return f"select *, false as _is_rejected from (from ({changes}) {last}) where not _is_deleted"
