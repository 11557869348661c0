"""What a run did, as Dagster shows it. Counts and names only: no row's values."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from vault_assets.defs.specs import Specs
from vault_assets.runs.due import some
from vault_assets.runs.run import SourceResult
from vault_assets.runs.runner import NodeResult

Result = dg.MaterializeResult[Any] | dg.AssetCheckResult

_COUNTS = {
    "rows": "dagster/row_count",
    "added": "rows_added",
    "changed": "rows_changed",
    "deleted": "rows_deleted",
    "is_rebuilt": "rebuilt",
}


def source_results(
    context: dg.AssetExecutionContext, specs: Specs, result: SourceResult, *, only_due: bool
) -> Iterator[Result]:
    spec, check = specs.assets[result.unique_id], specs.checks[result.unique_id]
    loaded = [file for file in result.details.files if file.status == "loaded"]
    # Dagster measures freshness from the last materialisation, so with a policy only a delivery may count as one.
    if result.new_files or not (only_due or spec.freshness_policy or result.summary.problems("")):
        metadata: dict[str, Any] = {
            "dagster/row_count": sum(file.row_count or 0 for file in loaded),
            "files_added": len(result.new_files),
            "rows_added": sum(file.row_count or 0 for file in result.new_files),
            "rows_rejected": sum(file.rejected_count or 0 for file in result.new_files),
            "files_held": len(result.summary.held),
            "seconds": round(result.seconds, 3),
        }
        if loaded:
            metadata["last_delivery"] = dg.MetadataValue.timestamp(max(file.delivered_at for file in loaded))
        yield dg.MaterializeResult(asset_key=spec.key, metadata=metadata)
    if check.key in context.selected_asset_check_keys:
        rejected = {file.file: file.rejected_count or 0 for file in loaded if file.can_accept}
        metadata = {"rows_rejected": sum(rejected.values())} | ({"files": some(rejected)} if rejected else {})
        yield dg.AssetCheckResult(asset_key=spec.key, check_name=check.name, passed=not rejected, metadata=metadata)


def node_results(context: dg.AssetExecutionContext, specs: Specs, result: NodeResult) -> Iterator[Result]:
    if result.status == "skipped":
        return
    metadata: dict[str, Any] = {"seconds": round(result.seconds, 3)}
    if (spec := specs.assets.get(result.unique_id)) and result.is_good:
        metadata |= {label: result.counts[name] for name, label in _COUNTS.items() if name in result.counts}
        if "rewound_days" in result.counts:
            metadata["rewound_days"] = float(result.counts["rewound_days"])
        if result.columns:
            metadata["dagster/column_schema"] = _schema(spec, result.columns)
        yield dg.MaterializeResult(asset_key=spec.key, metadata=metadata)
    elif (check := specs.checks.get(result.unique_id)) and check.key in context.selected_asset_check_keys:
        yield dg.AssetCheckResult(
            asset_key=check.asset_key,
            check_name=check.name,
            passed=result.status == "pass",
            severity=dg.AssetCheckSeverity.WARN if result.status == "warn" else dg.AssetCheckSeverity.ERROR,
            description=check.description,
            metadata=metadata | {"failing_rows": result.failures},
        )


def _schema(spec: dg.AssetSpec, columns: dict[str, str]) -> dg.TableSchema:
    declared = spec.metadata.get("dagster/column_schema")
    descriptions = {column.name: column.description for column in declared.columns} if declared else {}
    return dg.TableSchema([dg.TableColumn(name, type, descriptions.get(name)) for name, type in columns.items()])
