"""What Dagster shows of a materialised node. Counts, names and SQL only: no row's values."""

from contextlib import suppress
from typing import Any

import dagster as dg

from vault_assets.codegen.lineage import Origins, column_lineage
from vault_assets.defs.specs import Specs
from vault_assets.engines.dbt import target_path
from vault_assets.intake.pipeline import Outcome
from vault_assets.model.entities import sql_type
from vault_assets.plan.progress import Measured, Progress
from vault_assets.project.graph import Graph
from vault_assets.runs.results import NodeResult

Metadata = dict[str, Any]

_COUNTS = {"added": "rows_added", "changed": "rows_changed", "deleted": "rows_deleted", "is_rebuilt": "rebuilt"}
_MAX_SQL_CHARACTERS = 50_000


def source_metadata(outcome: Outcome, seconds: float = 0.0) -> Metadata:
    loaded, new = [file for file in outcome.files if file.status == "loaded"], outcome.new_files
    metadata: Metadata = {
        "dagster/row_count": sum(file.row_count or 0 for file in loaded),
        "files_added": len(new),
        "rows_added": sum(file.row_count or 0 for file in new),
        "rows_rejected": sum(file.rejected_count or 0 for file in new),
        "rows_passed_over": sum(file.passed_over for file in new),
        "files_held": len(outcome.summary.held),
        "seconds": round(seconds, 3),
    }
    if times := [file.delivered_at for file in loaded if file.delivered_at and not file.is_history]:
        metadata["last_delivery"] = dg.MetadataValue.timestamp(max(times))
    return metadata


class TableMetadata:
    """`graph` may be newer than the specs, so that a table's page is right before the definitions are reloaded."""

    def __init__(self, specs: Specs, graph: Graph, progress: Progress) -> None:
        self.specs, self.graph, self.progress = specs, graph, progress

    def of(self, result: NodeResult) -> Metadata:
        id, counts = result.unique_id, result.counts
        metadata: Metadata = {"seconds": round(result.seconds, 3)}
        if self.graph.nodes[id].kind == "publish":
            return metadata | {"tables_written": ", ".join(counts.get("written", ()))}
        if id in self.graph.tables and not self.graph.nodes[id].is_view:
            counts = {"added": 0, "changed": 0, "deleted": 0, "is_rebuilt": False} | counts
            metadata |= {label: counts[name] for name, label in _COUNTS.items()}
            metadata["rewound_days"] = float(counts.get("rewound_days", 0))
        if (rows := self.progress.measured.get(id, Measured()).rows) is not None:
            metadata["dagster/row_count"] = rows
        if columns := self._columns(id):
            metadata["dagster/column_schema"] = dg.TableSchema(columns)
        if sql := self._sql(id):
            shown = sql[:_MAX_SQL_CHARACTERS] + ("\n-- and more" if len(sql) > _MAX_SQL_CHARACTERS else "")
            metadata["sql"] = dg.MetadataValue.md(f"````sql\n{shown}\n````")
        if lineage := self._lineage(id, sql):
            metadata["dagster/column_lineage"] = dg.TableColumnLineage(lineage)
        return metadata

    def _columns(self, id: str) -> list[dg.TableColumn]:
        measured, table = self.progress.measured.get(id, Measured()).columns, self.graph.tables.get(id)
        if table and not measured:
            return [dg.TableColumn(each.name, sql_type(each.type), each.description) for each in table.columns]
        described = self.specs.described.get(id, {}).get("columns", {})
        return [
            dg.TableColumn(name, type, described.get(name, {}).get("description")) for name, type in measured.items()
        ]

    def _sql(self, id: str) -> str:
        described = self.specs.described.get(id, {})
        with suppress(OSError, KeyError):
            folder = target_path(self.graph.project) / "compiled" / described["package_name"]
            return str((folder / described["original_file_path"]).read_text("utf-8").strip())
        return str(described.get("raw_code", ""))

    def _lineage(self, id: str, sql: str) -> dict[str, list[dg.TableColumnDep]]:
        graph = self.graph
        if table := graph.tables.get(id):
            origins = column_lineage(graph.vault, table)
        else:
            if (measured := self.progress.measured.get(id, Measured())).lineage is None:
                measured.lineage = self._parse_lineage(id, sql)
            origins = measured.lineage
        return {
            name: [dg.TableColumnDep(self._key(parent), column) for parent, column in origins[name]] for name in origins
        }

    def _key(self, name: str) -> dg.AssetKey:
        node = self.graph.by_name.get(name)
        return self.specs.keys.get(node.id if node else "") or dg.AssetKey(name.split("/"))

    def _parse_lineage(self, id: str, sql: str) -> dict[str, Origins]:
        """Of a user's model. SQL that sqlglot cannot follow has none."""
        from sqlglot import exp
        from sqlglot.errors import SqlglotError
        from sqlglot.lineage import lineage

        graph, origins = self.graph, dict[str, Origins]()
        ancestors = (graph.nodes[each] for each in graph.ancestors([id]) - {id})
        parents = {node.location.name.lower(): node for node in ancestors if node.location}
        schema: dict[str, Any] = {}
        for name, node in parents.items():
            if node.location and name in sql.lower() and (columns := self._columns(node.id)):
                tables = schema.setdefault(node.location.database, {}).setdefault(node.location.schema, {})
                tables[name] = {column.name: "unknown" for column in columns}
        with suppress(SqlglotError, RecursionError):
            for column, root in lineage(None, sql, schema, dialect=graph.engine.target.type).items():
                leaves = (
                    (each.expression.name.lower(), each.name)
                    for each in root.walk()
                    if isinstance(each.expression, exp.Table)
                )
                origins[column] = sorted(
                    {
                        (parents[table].name, name.rpartition(".")[2].strip('"'))
                        for table, name in leaves
                        if table in parents
                    }
                )
        return origins
