"""Try the parts of a source that DuckDB evaluates, so that a mistake in them is reported with its line."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from vault_assets.model.document import Place
from vault_assets.model.entities import Source, sql_type

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_CLOCKS |= {"current_localtime", "current_localtimestamp", "age", "ago"}
_UNSTABLE = "select function_name from duckdb_functions() group by all having bool_and(stability <> 'CONSISTENT')"


def check_expressions(source: Source) -> None:
    spec, place = source.spec, source.place
    formats = [(place / "format", spec.format)]
    formats += [(place / "format_by_file" / files, format) for files, format in spec.format_by_file.items()]
    keys = ("date_format", "timestamp_format")
    patterns = [(at / key, value) for at, format in formats for key in keys if (value := getattr(format, key))]
    markers = {"deleted_when": source.deleted_when, "truncated_when": source.truncated_when}
    typed_markers = {key: column for key, column in markers.items() if column and column.type != "text"}
    if not (patterns or typed_markers or spec.where or any(column.sql for column in source.declared.columns.values())):
        return
    import duckdb  # most models need none of this, and commands start sooner without it

    with duckdb.connect(config={"enable_external_access": False, "autoinstall_known_extensions": False}) as db:

        def attempt(at: Place, sql: str, *parameters: str) -> Any:
            try:
                return db.execute(sql, parameters).fetchall()
            except duckdb.Error as error:
                at.refuse(str(error).splitlines()[0])

        for at, pattern in patterns:
            attempt(at, "select try_strptime('', ?)", pattern)
        for key, marker in typed_markers.items():
            for value in getattr(spec, key).values:
                attempt(place / key, f"select cast(? as {sql_type(marker.type)})", value)

        known = [column for column in source.read_columns if column.is_delivered]

        def check(at: Place, sql: str, test: str) -> None:
            _check_row_expression(db, sql, at)
            row = ", ".join(f'cast(null as {sql_type(other.type)}) as "{other.name}"' for other in known)
            attempt(at, f"from (select {row}) where ({sql}\n) {test}")

        for column in source.read_columns:
            if column.sql:
                check(place / "columns" / column.name / "sql", column.sql, "is null")
                known.append(column)
        if spec.where:
            check(place / "where", spec.where, "is true")


def columns_used(db: "DuckDBPyConnection", sql: str) -> set[str]:
    """The names, in lower case, that an expression refers to."""
    return {name.lower() for node in _nodes(_parse(db, sql)) for name in node.get("column_names", ())}


def _parse(db: "DuckDBPyConnection", sql: str) -> Any:
    [(serialised,)] = db.execute("select json_serialize_sql(?)", [f"select {sql}"]).fetchall()
    return json.loads(serialised)


def _check_row_expression(db: "DuckDBPyConnection", sql: str, place: Place) -> None:
    """A derived column must depend on its row alone, or a replay would give another vault."""
    tree = _parse(db, sql)
    if tree["error"]:
        place.refuse(f"not a SQL expression: {tree['error_message'].splitlines()[0]}")
    nodes = list(_nodes(tree))
    if sum(node.get("type") == "SELECT_NODE" for node in nodes) != 1:
        place.refuse("must be one expression over the row's columns, without a subquery")
    unstable = db.execute(_UNSTABLE).fetchall()
    used = {name.lower() for node in nodes for name in (node.get("function_name", ""), *node.get("column_names", ()))}
    if found := used & (_CLOCKS | {name for (name,) in unstable}):
        place.refuse(f"{min(found)} may give another value each time, so history could not be replayed")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)
