"""Checksums that are remembered, so that a file is read again only when it may have changed."""

import json
from collections.abc import Collection
from pathlib import Path

from vault_assets.archive.storage import Folder, Stat, write_text


class Checksums:
    def __init__(self, folder: Folder, memory: Path) -> None:
        self.folder = folder
        self.memory = memory
        self.is_dirty = False
        try:
            self.known: dict[str, list[object]] = json.loads(memory.read_bytes())
        except (FileNotFoundError, ValueError):
            self.known = {}

    def of(self, name: str, stat: Stat) -> str:
        if self.known.get(name, [])[:-1] != list(stat):
            self.note(name, stat, self.folder.checksum(name))
        return str(self.known[name][-1])

    def note(self, name: str, stat: Stat, sha256: str) -> None:
        self.known[name] = [*stat, sha256]
        self.is_dirty = True

    def save(self, present: Collection[str]) -> None:
        if self.is_dirty:
            write_text(self.memory, json.dumps({name: seen for name, seen in self.known.items() if name in present}))
            self.is_dirty = False
