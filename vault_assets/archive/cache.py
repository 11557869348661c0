"""What is kept between runs only to save time. A cache that is lost or broken counts as empty."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from vault_assets.archive.storage import write_text
from vault_assets.model.project import Project

R = TypeVar("R", bound=BaseModel)


class SourceCache:
    """A source's one cache. It holds one record of each class, and its folder also holds the typed files.

    It is an SQLite file, so that the sensor and a run can each write their own records at the same time.
    """

    def __init__(self, project: Project, source: str) -> None:
        self.folder = project.cache / "intake" / source
        self.file = self.folder / "cache.sqlite"

    def read(self, kind: type[R]) -> R:
        with suppress(sqlite3.DatabaseError, ValidationError):
            with closing(sqlite3.connect(f"{self.file.as_uri()}?mode=rw", uri=True)) as db:
                found = db.execute("select json from records where kind = ?", [kind.__name__]).fetchone()
            return kind.model_validate_json(found[0] if found else "{}")
        return kind()

    def write(self, *records: BaseModel) -> None:
        """All of the records are written, or none."""
        rows = [(type(each).__name__, each.model_dump_json(exclude_defaults=True)) for each in records]
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._replace(rows)
        except sqlite3.OperationalError as error:  # the disk's fault, and not the file's
            raise OSError(f"{self.file} cannot be written: {error}") from None
        except sqlite3.DatabaseError:
            self.file.unlink()
            self._replace(rows)

    def _replace(self, rows: list[tuple[str, str]]) -> None:
        with closing(sqlite3.connect(self.file, timeout=60)) as db, db:
            db.execute("create table if not exists records (kind text primary key, json text)")
            db.executemany("replace into records values (?, ?)", rows)


class CacheFile(BaseModel):
    """A JSON file that belongs to no one source."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes())
        except FileNotFoundError:
            return cls()

    @classmethod
    def parse(cls, content: bytes | None) -> Self:
        try:
            return cls.model_validate_json(content or "{}")
        except ValidationError:
            return cls()

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(exclude_defaults=True))
