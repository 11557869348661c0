"""Sources that have loaded deliveries in the archive, and are no longer in vault.yml."""

from dataclasses import dataclass

from vault_assets.archive.ledger import Ledger
from vault_assets.archive.store import Archive, archived_sources
from vault_assets.model.entities import Vault
from vault_assets.model.project import Project


@dataclass(frozen=True)
class LostSource:
    name: str
    tables: list[str]
    """The hubs, links and satellites that it fed. They stay as they are."""

    @property
    def message(self) -> str:
        return (
            f"Source {self.name} has loaded deliveries, but is no longer in vault.yml. The tables that it fed stay as "
            f"they are, and new sources wait. If it has a new name, set `renamed_from: {self.name}` there; if it is "
            f"gone for good, run `vault accept source/{self.name}`."
        )


def find_lost_sources(project: Project, vault: Vault) -> list[LostSource]:
    claimed = {*vault.sources, *(source.spec.renamed_from for source in vault.sources.values())}
    lost = []
    for name in archived_sources(project) if not project.known_at else ():
        if name not in claimed and project.confirmed(name) != "gone":
            ledger = Archive(project, name).ledger()
            if ledger.readings and ledger.readings[-1].settings and _has_loaded(ledger):
                lost.append(LostSource(name, ledger.readings[-1].tables))
    return lost


def _has_loaded(ledger: Ledger) -> bool:
    loaded = {entry for entry, verdict in ledger.last_verdicts().items() if verdict.status == "loaded"}
    return bool(loaded - ledger.withdrawn())
