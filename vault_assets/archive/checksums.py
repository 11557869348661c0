"""Checksums that are cached, so that a file is read again only when it may have changed."""

import json
from collections.abc import Callable, Collection
from pathlib import Path

from vault_assets.archive.storage import Stat, write_text


class Checksums:
    def __init__(self, cache_file: Path, compute: Callable[[str], list[str]]) -> None:
        self.cache_file, self.compute = cache_file, compute
        self.is_dirty = False
        try:
            self.known: dict[str, tuple[list[object], list[str]]] = json.loads(cache_file.read_bytes())
        except (FileNotFoundError, ValueError):
            self.known = {}

    def cached(self, name: str, stat: Stat) -> list[str] | None:
        seen, checksums = self.known.get(name, (None, None))
        return checksums if seen == list(stat) else None

    def of(self, name: str, stat: Stat) -> list[str]:
        return self.cached(name, stat) or self.note(name, stat, self.compute(name))

    def note(self, name: str, stat: Stat, checksums: list[str]) -> list[str]:
        self.known[name], self.is_dirty = (list(stat), checksums), True
        return checksums

    def save(self, present: Collection[str]) -> None:
        if self.is_dirty:
            kept = {name: seen for name, seen in self.known.items() if name in present}
            write_text(self.cache_file, json.dumps(kept))
            self.is_dirty = False
