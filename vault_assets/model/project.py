"""Where a vault keeps what."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

MODEL_FILE = "vault.yml"


@dataclass
class Project:
    """A dbt project with a vault.yml in it."""

    root: Path
    archive: str | None = None
    known_at: datetime | None = None
    """A replay has both: it loads what that archive knew at that time, and writes nothing to it."""
    landing: str | None = None
    """Another landing folder than the usual one, for a vault in a scratch folder."""
    shared_id: str | None = None
    """The id that all copies of the project on one server warehouse have, once it was read from there."""

    @classmethod
    def find(cls, folder: str | Path | None = None) -> "Project":
        """The vault in the given folder, in DBT_PROJECT_DIR or at the working folder; or their `dbt_project`."""
        root = Path(folder or os.environ.get("DBT_PROJECT_DIR") or ".").resolve()
        is_project = (root / MODEL_FILE).exists() or (root / "dbt_project.yml").exists()
        return cls(root if is_project else root / "dbt_project")

    @property
    def model_file(self) -> Path:
        return self.root / MODEL_FILE

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def cache(self) -> Path:
        """What can be made again from the archive."""
        return self.data / "cache"

    @property
    def published(self) -> Path:
        return self.data / "published.duckdb"

    @property
    def landing_url(self) -> str:
        return self.landing or os.environ.get("VAULT_LANDING_URL") or str(self.root / "landing")

    @property
    def archive_url(self) -> str:
        return self.archive or os.environ.get("VAULT_ARCHIVE_URL") or str(self.data / "archive")

    def confirmation_file(self, source: str) -> Path:
        """Where a vault that may not write the archive notes a confirmed change to a source."""
        return self.data / "confirmed" / source

    def confirmed(self, source: str) -> str | None:
        path = self.confirmation_file(source)
        return path.read_text() if path.exists() else None

    @property
    def typed(self) -> Path:
        """The typed Parquet that dbt reads. The macro `duckdb__vault_parquet` names the same folder."""
        return self.cache / "typed"
