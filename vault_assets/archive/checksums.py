"""Checksums that are cached, so that a file is read again only when it may have changed."""

from collections.abc import Collection

from pydantic import BaseModel, Field

from vault_assets.archive.cache import SourceCache
from vault_assets.archive.storage import Stat


class Checksums(BaseModel):
    """What is known of the files in one folder, for as long as each keeps its size and its times."""

    files: dict[str, tuple[tuple[int, float, float, str], list[str]]] = {}
    has_news: bool = Field(default=False, exclude=True)

    def of(self, name: str, stat: Stat) -> list[str] | None:
        seen, checksums = self.files.get(name, (None, None))
        return checksums if seen == stat else None

    def note(self, name: str, stat: Stat, checksums: list[str]) -> list[str]:
        self.files[name], self.has_news = (stat, checksums), True
        return checksums

    def save(self, cache: SourceCache, present: Collection[str]) -> None:
        if self.has_news:
            self.files, self.has_news = {name: seen for name, seen in self.files.items() if name in present}, False
            cache.write(self)
