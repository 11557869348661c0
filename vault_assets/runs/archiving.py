"""While dbt cannot parse the project, files are still archived. An export that is overwritten daily would be lost."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from vault_assets.engines.base import Log
from vault_assets.intake.pipeline import Intake
from vault_assets.intake.scratch import scratch_db
from vault_assets.model.entities import Vault
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.plan.lost_sources import find_lost_sources
from vault_assets.runs.taking_in import open_source


def archive_only(project: Project, vault: Vault, names: Collection[str], cause: Exception, log: Log) -> str:
    """Returns what to tell the person. The caller holds the lock."""
    lines = []
    with scratch_db(project.cache / "scratch") as scratch:
        for intake in (each for each in _collectable(project, vault) if each.source.name in names):
            try:
                work = open_source(intake, scratch, log)
                known, _ = len(work.ledger.entries), intake.collect(work)
                if new := len(work.ledger.entries) - known:
                    lines.append(f"Archived {intake.source.name}: {new:,} file(s).")
            except (VaultError, OSError) as error:
                lines.append(f"{intake.source.name} could not be archived: {error}")
    return "\n".join([*lines, f"No table is loaded until the dbt project is mended. {cause}"])


def news_to_archive(project: Project, vault: Vault, now: datetime) -> dict[str, str]:
    """By source, a token for what is ready there."""
    tokens = {}
    for intake in _collectable(project, vault):
        with suppress(VaultError, OSError):
            if token := intake.look(now, remember=True).found.token:
                tokens[intake.source.name] = token
    return tokens


def _collectable(project: Project, vault: Vault) -> list[Intake]:
    """Not those that read dbt's relations, nor a new source that may be a lost one under another name."""
    has_lost = bool(find_lost_sources(project, vault))
    intakes = (
        Intake(project, vault, each) for each in vault.sources.values() if each.spec.is_folder or each.spec.table
    )
    return [intake for intake in intakes if not has_lost or intake.archive.exists()]
