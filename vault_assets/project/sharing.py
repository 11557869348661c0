"""The vault's lock, and what its runs remember, for copies of the project on several disks.

With a server as the warehouse and a shared archive, the engine's store has the one true copy of both. A disk fetches
the items that others have written since it last looked. With any other set-up, only the lock on this disk is taken.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from vault_assets.archive.cache import CacheFile, SourceCache
from vault_assets.archive.lock import is_locked, locked, locked_if_free
from vault_assets.archive.writer import Writer
from vault_assets.engines import ask_dbt_for_target, engine_for
from vault_assets.engines.base import Engine, Log
from vault_assets.intake.export.layout import audit_files, private_rejects_file, remove_cache
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

_SOURCE = "source-"
_RETRY_SECONDS = 1.0


class _Fetched(CacheFile):
    """The state of a source's item when this disk last fetched or wrote it."""

    version: str = ""
    checksum: str = ""


class Sharing:
    def __init__(self, project: Project, engine: Engine | None = None) -> None:
        self.project, self.store, self.id_item = project, None, ""
        if os.environ.get("VAULT_ARCHIVE_URL") and not project.known_at:
            engine = engine or engine_for(project, ask_dbt_for_target(project))
            self.store = engine.store()
            # A copy of the warehouse in another place is another vault, and must not write the archive.
            self.id_item = f"id-{fingerprint(engine.target.model_dump(exclude={'name'}))}"

    @contextmanager
    def locked(self, log: Log) -> Iterator[None]:
        """Wait until nobody else works on the vault, on any disk."""
        with locked(self.project, log), self._store_locked(log):
            fetched = self.fetch()
            self._share_id()
            try:
                yield
            finally:
                self.share(*{*fetched, *(folder.name for folder in (self.project.cache / "intake").glob("*"))})

    @contextmanager
    def locked_if_free(self) -> Iterator[bool]:
        with (
            locked_if_free(self.project) as is_free,
            self.store.try_lock() if self.store and is_free else nullcontext(is_free) as is_free_everywhere,
        ):
            yield is_free_everywhere

    def is_locked(self) -> bool:
        return is_locked(self.project) or bool(self.store and self.store.is_locked())

    def fetch_unless_busy(self) -> None:
        """For those that only look. A run on this disk has fetched everything, and is using the files."""
        if self.store:
            with locked_if_free(self.project) as is_free:
                self.fetch() if is_free else self._fetch_id()

    def fetch(self) -> list[str]:
        """Returns the sources that the store knows.

        What another disk has changed replaces all that this one has of the source, as rows may have been erased.
        """
        if not self.store:
            return []
        self._fetch_id()
        items = self.store.versions()
        sources = {name.removeprefix(_SOURCE): version for name, version in items.items() if name.startswith(_SOURCE)}
        for source, version in sources.items():
            if version != _Fetched.read(self._note(source)).version:
                remove_cache(self.project, source)
                with ZipFile(BytesIO(self.store.read(_SOURCE + source) or b"")) as files:
                    files.extractall(self.project.data)
                _Fetched(version=version, checksum=self._checksum(source)).write(self._note(source))
        return list(sources)

    def share(self, *sources: str) -> None:
        if not self.store:
            return
        for source in sources:
            if (checksum := self._checksum(source)) != _Fetched.read(self._note(source)).checksum:
                with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as files:
                    for path in self._files(source):
                        files.write(path, path.relative_to(self.project.data))
                self.store.write(name := _SOURCE + source, content.getvalue())
                _Fetched(version=self.store.versions()[name], checksum=checksum).write(self._note(source))

    @contextmanager
    def _store_locked(self, log: Log) -> Iterator[None]:
        has_said = False
        while True:
            with self.store.try_lock() if self.store else nullcontext(True) as is_free:
                if is_free:
                    yield
                    return
            if not has_said:
                log("Waiting for another run of this vault to finish.")
            has_said = True
            time.sleep(_RETRY_SECONDS)

    def _fetch_id(self) -> None:
        assert self.store
        self.project.shared_id = (self.store.read(self.id_item) or b"").decode() or None

    def _share_id(self) -> None:
        """The first copy to run gives all the others its id. So does the one that the archive names as its writer."""
        if self.store:
            own = (writer := Writer(self.project)).own_id()
            if self.project.shared_id != own and (not self.project.shared_id or writer.named() == own):
                self.store.write(self.id_item, own.encode())
                self.project.shared_id = own

    def _files(self, source: str) -> list[Path]:
        """All but the typed rows, which the warehouse has."""
        cache = SourceCache(self.project, source)
        rejects = [*cache.folder.glob("typed/*.rejects.parquet"), *cache.folder.glob("rejects/*.parquet")]
        paths = [cache.file, *rejects, *audit_files(self.project, source), private_rejects_file(self.project, source)]
        paths.append(self.project.confirmation_file(source))
        return sorted(filter(Path.exists, paths))

    def _checksum(self, source: str) -> str:
        return fingerprint([(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in self._files(source)])

    def _note(self, source: str) -> Path:
        return SourceCache(self.project, source).folder / "shared.json"
