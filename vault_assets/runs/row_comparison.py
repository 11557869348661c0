"""Build two versions of the model from one archive, and count the rows in which their tables differ."""

from datetime import UTC, datetime
from pathlib import Path

import duckdb

from vault_assets.engines.base import Log
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.plan.comparison import Comparison, Rows, TableChange
from vault_assets.runs.replay import build_from_archive


def count_rows(comparison: Comparison, earlier: Project, project: Project, folder: Path, progress: Log) -> None:
    """Adds the counts to the comparison, and the tables that differ only in their rows."""
    now, tables = datetime.now(UTC), []
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(folder)}) as db:
        for name, version in (("before", earlier), ("after", project)):
            built = build_from_archive(version, now, folder / f"{name}.duckdb", progress)
            db.execute(f"attach {sql_literal(folder / f'{name}.duckdb')} (read_only)")
            tables.append(built.relations)
        comparison.notes += built.notes
        known = {change.name: change for change in comparison.tables}
        for name in (name for name in tables[1] | tables[0] if name != "deliveries"):
            rows = _compare(db, *(each.get(name) for each in tables))
            if name not in known and (rows.gone or rows.new):
                known[name] = TableChange(name=name, change="changed", cost="build", reason="its rows differ")
            if name in known:
                known[name].rows = rows
    comparison.tables = list(known.values())


def _compare(db: duckdb.DuckDBPyConnection, old: str | None, new: str | None) -> Rows:
    def count(query: str | None) -> int:
        return int(db.sql(f"select count(*) from {query}").fetchall()[0][0]) if query else 0

    rows = Rows(before=count(old), after=count(new))
    if not (old and new):
        return rows.model_copy(update={"gone": rows.before, "new": rows.after})
    was, now = ({name: type for name, type, *_ in db.sql(f"describe {side}").fetchall()} for side in (old, new))
    # A hashdiff follows from the other columns, and would make every row differ when one of them is added.
    shared = (name for name in now if name in was and name != "hashdiff")
    columns = ", ".join(["0", *(sql_name(name) + ("::varchar" if was[name] != now[name] else "") for name in shared)])
    rows.gone = count(f"(select {columns} from {old} except all select {columns} from {new})")
    rows.new = rows.after - (rows.before - rows.gone)
    return rows
