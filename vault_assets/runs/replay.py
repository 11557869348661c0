"""Build the vault in a new DuckDB file, from what the ledger knew at a past time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import yaml

from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.settings import project_settings, read_yaml
from vault_assets.engines.base import Log
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake
from vault_assets.model.entities import Vault
from vault_assets.model.errors import VaultError, some
from vault_assets.model.project import Project
from vault_assets.project.graph import Graph
from vault_assets.project.parsing import copy_code, prepare
from vault_assets.runs.request import Request
from vault_assets.runs.run import Run

_CHOOSING_THE_TARGET = [
    f"DBT_{prefix}{name}" for prefix in ("", "ENGINE_") for name in ("TARGET", "PROFILE", "PROFILES_DIR", "LOG_PATH")
]


def replay(project: Project, vault: Vault, known_at: datetime, into: Path, progress: Log) -> list[str]:
    """Returns notes on what the file lacks."""
    if (into := into.absolute()).exists():
        raise VaultError(f"{into} exists already; give a new file's name.")
    if not into.parent.is_dir():
        raise VaultError(f"There is no folder {into.parent}.")
    for intake in (Intake(project, vault, source) for source in vault.sources.values()):
        if SourceErasure(intake).is_pending(intake.archive.ledger()):
            raise VaultError(f"An erasure is not finished in source {intake.source.name}. Materialise it first.")
    with TemporaryDirectory(dir=into.parent, prefix=f".{into.name}.") as folder, _without(_CHOOSING_THE_TARGET):
        draft = Path(folder) / f"{_catalog_of(Path(folder) / into.name)}.duckdb"
        copy = replace(copy_code(project, Path(folder)), archive=project.archive_url, known_at=known_at)
        _write_profile(copy, draft)
        graph = prepare(copy)
        models, left_out = graph.ids("model"), _needing_more_than_the_archive(graph)
        run = Run(graph, Request(models - left_out, progress, progress, only_due=True))
        for count, result in enumerate(run, start=1):
            progress(f"{graph.nodes[result.unique_id].name} ({count} of {len(run.request.selected)})")
        if run.problems:
            raise VaultError("\n".join(run.problems))
        held = {name: Intake(copy, vault, source).summary().held for name, source in vault.sources.items()}
        draft.rename(into)
    notes = [
        f"Not in it, as it was held then or is unreadable now: {name}/{file}" for name in held for file in held[name]
    ]
    names = [graph.nodes[id].name for id in models & left_out]
    return notes + ([f"Left out, as they need dbt sources or snapshots: {some(names, 20)}"] if names else [])


def _catalog_of(file: Path) -> str:
    """Views name their catalog. DuckDB names that after the file, but not always as dbt would."""
    with duckdb.connect(file) as db:
        [(catalog,)] = db.sql("select current_database()").fetchall()
    file.unlink()
    return str(catalog)


def _needing_more_than_the_archive(graph: Graph) -> set[str]:
    found: set[str] = set()
    for node in graph.nodes.values():
        if (
            node.kind == "foreign"
            or node.materialized == "snapshot"
            or (node.kind != "source" and found.intersection(node.parents))
        ):
            found.add(node.id)
    return found


def _write_profile(project: Project, file: Path) -> None:
    output = read_yaml(EXAMPLE / "profiles.yml")["vault"]["outputs"]["duckdb"] | {
        "path": "{{ env_var('VAULT_REPLAY') }}"
    }
    os.environ["VAULT_REPLAY"] = str(file)
    profile = {project_settings(project).get("profile", "vault"): {"target": "duckdb", "outputs": {"duckdb": output}}}
    (project.root / "profiles.yml").write_text(yaml.safe_dump(profile), "utf-8")


@contextmanager
def _without(variables: list[str]) -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in variables if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(before)
