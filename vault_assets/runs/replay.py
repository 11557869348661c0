"""Build the vault in a new DuckDB file, from what the ledger knew at a past time."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from vault_assets.engines.base import Log
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake
from vault_assets.model.entities import Vault
from vault_assets.model.errors import VaultError, some
from vault_assets.model.project import Project
from vault_assets.project.graph import Graph
from vault_assets.project.parsing import prepare
from vault_assets.project.scratch_vault import scratch_vault
from vault_assets.runs.request import Request
from vault_assets.runs.run import Run


class Built(NamedTuple):
    relations: dict[str, str]
    """By each model's name."""
    notes: list[str]


def replay(project: Project, vault: Vault, known_at: datetime, into: Path, progress: Log) -> list[str]:
    """Returns notes on what the file lacks."""
    if (into := into.absolute()).exists():
        raise VaultError(f"{into} exists already; give a new file's name.")
    if not into.parent.is_dir():
        raise VaultError(f"There is no folder {into.parent}.")
    for intake in (Intake(project, vault, source) for source in vault.sources.values()):
        if SourceErasure(intake).is_pending(intake.archive.ledger()):
            raise VaultError(f"An erasure is not finished in source {intake.source.name}. Materialise it first.")
    return build_from_archive(project, known_at, into, progress).notes


def build_from_archive(project: Project, known_at: datetime, into: Path, progress: Log) -> Built:
    archive = project.archive_url
    with TemporaryDirectory(dir=into.parent, prefix=f".{into.name}.") as folder:
        draft = Path(folder) / f"{_catalog_of(Path(folder) / into.name)}.duckdb"
        with scratch_vault(project, Path(folder), draft) as copy:
            graph = prepare(copy := replace(copy, archive=archive, known_at=known_at))
            models, left_out = graph.ids("model"), needing_more_than_files(graph)
            run = Run(graph, Request(models - left_out, progress, progress, only_due=True))
            for count, result in enumerate(run, start=1):
                progress(f"{graph.nodes[result.unique_id].name} ({count} of {len(run.request.selected)})")
        if run.problems:
            raise VaultError("\n".join(run.problems))
        held = [f"{source.name}/{file}" for id, source in graph.sources.items() for file in graph.summary(id).held]
        draft.rename(into)
    notes = [f"Not in it, as it was held then or is unreadable now: {file}" for file in held]
    if names := [graph.nodes[id].name for id in models & left_out]:
        notes.append(f"Left out, as they need dbt sources or snapshots: {some(names, 20)}")
    return Built({node.name: node.relation for node in graph.of_kind("model") if node.id not in left_out}, notes)


def _catalog_of(file: Path) -> str:
    """Views name their catalog. DuckDB names that after the file, but not always as dbt would."""
    with duckdb.connect(file) as db:
        [(catalog,)] = db.sql("select current_database()").fetchall()
    file.unlink()
    return str(catalog)


def needing_more_than_files(graph: Graph) -> set[str]:
    found: set[str] = set()
    for node in graph.nodes.values():
        is_outside = node.kind == "foreign" or node.materialized == "snapshot"
        if is_outside or (node.kind != "source" and found.intersection(node.parents)):
            found.add(node.id)
    return found
