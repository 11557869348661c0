"""The archive of one source: the bytes of every delivered file, and the ledger."""

import hashlib
import json
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from functools import cached_property
from mmap import ACCESS_READ, mmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from vault_assets.archive.cache import SourceCache
from vault_assets.archive.checksums import Checksums
from vault_assets.archive.ledger import FORMAT, Copy, Ledger
from vault_assets.archive.migration import in_todays_shape
from vault_assets.archive.packing import pack, pack_difference, segments_of, unpack
from vault_assets.archive.storage import Folder
from vault_assets.archive.writer import Writer
from vault_assets.model.errors import VaultError
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

_LEDGER = "ledger.json"
_LEAST_BYTES_FOR_A_DIFFERENCE = 1 << 16
_MOST_OF_A_DIFFERENCE = 0.25
"""Of its base's stored size. Differences grow from day to day, so beyond this the file becomes the next base."""
_COMPRESSED_ALREADY = (".gz", ".zst", ".zip", ".parquet", ".pq", ".xlsx", ".xlsm", ".ods")


Strip = Callable[[Path, str], Path | None]
"""After an erasure: takes an arriving file and its name, and gives what may be kept of it, or None for all of it."""


class ArchiveChecksums(Checksums):
    """Of the stored copies."""


class ArchiveError(VaultError):
    """The archive cannot be trusted, so no table may be touched."""


def archived_sources(project: Project) -> list[str]:
    try:
        return sorted(name[:-1] for name in Folder(project.archive_url).top() if name.endswith("/"))
    except FileNotFoundError:
        return []


class _Hashed:
    """An open file's segments, each time from its start. `sha256` is that of the bytes that the last pass gave."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.size, self.sha256 = file, file.seek(0, os.SEEK_END), ""

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        digest = hashlib.sha256()
        for segment in segments_of(self.file):
            digest.update(segment)
            yield segment
        self.sha256 = digest.hexdigest()


class Archive:
    def __init__(self, project: Project, source: str, renamed_from: str | None = None) -> None:
        self.project, self.source, self.renamed_from = project, source, renamed_from
        self.root, self.writer = Folder(project.archive_url), Writer(project)
        self.written: set[str] = set()
        self.cache = SourceCache(project, source)

    @cached_property
    def folder(self) -> Folder:
        """The earlier name's, until `carry_over` has moved it."""
        own = self.root / self.source
        return self.root / self.renamed_from if self.renamed_from and self._has_only_earlier_name() else own

    @cached_property
    def files(self) -> Folder:
        return self.folder / "files"

    def _has_only_earlier_name(self) -> bool:
        return self.root.exists(f"{self.renamed_from}/{_LEDGER}") and not self.root.exists(f"{self.source}/{_LEDGER}")

    def exists(self) -> bool:
        return self.folder.exists(_LEDGER)

    def carry_over(self) -> None:
        """Move the earlier name's archive to this one. A move that was cut short goes on."""
        if not (self.renamed_from and self.writer.is_this_vault and self.root.exists(f"{self.renamed_from}/{_LEDGER}")):
            return
        earlier, own = self.root / self.renamed_from, self.root / self.source
        if own.read(_LEDGER) not in (None, earlier.read(_LEDGER)):
            raise VaultError(
                f"{self.source} has an archive of its own, and cannot carry on that of {self.renamed_from} too. "
                "Remove its `renamed_from`."
            )
        earlier.move_to(own, last=_LEDGER)
        self.folder, self.files = own, own / "files"

    def damaged(self, cause: str) -> ArchiveError:
        return ArchiveError(f"The archive at {self.folder.url} is damaged: {cause}. Restore it from your backup.")

    def ledger(self) -> Ledger:
        content = self.folder.read(_LEDGER)
        if content is None:
            if any(not name.startswith(".") for name in self.files.files()):
                raise self.damaged(f"{_LEDGER} is missing")
            return Ledger()
        try:
            document = json.loads(content)
            if document["format"] > FORMAT:
                raise ArchiveError(
                    f"The archive at {self.folder.url} has format version {document['format']}, and this release "
                    f"reads up to {FORMAT}. Upgrade vault-assets."
                )
            if document.pop("checksum") != fingerprint(document):
                raise self.damaged(f"{_LEDGER} does not match its checksum")
            return Ledger.model_validate(in_todays_shape(document))
        except (ValueError, KeyError, TypeError):
            raise self.damaged(f"{_LEDGER} cannot be read") from None

    def commit(self, ledger: Ledger) -> None:
        assert ledger.format == FORMAT
        self.writer.claim()
        document = {"format": FORMAT} | ledger.model_dump(mode="json", exclude_defaults=True)
        self.folder.write(_LEDGER, json.dumps(document | {"checksum": fingerprint(document)}))
        if self.written:  # these were hashed on their way in, and need no second reading
            checksums, present = self.cache.read(ArchiveChecksums), self.files.files()
            for name in self.written & present.keys():
                checksums.note(name, present[name], [name])
            checksums.save(self.cache, present)
            self.written.clear()

    def keep(
        self, content: IO[bytes], name: str, scratch: Path, like: Copy | None = None, strip: Strip | None = None
    ) -> tuple[Copy, str]:
        """Store a file's bytes, and give their checksum too. They count once a committed ledger names them.

        `like` is the copy of an earlier file that may have mostly the same bytes.
        """
        if not self.exists():
            self.commit(Ledger())
        arrived, draft = scratch / "arrived", scratch / "copy"
        is_compressed = name.lower().endswith(_COMPRESSED_ALREADY)
        if strip or is_compressed:
            with arrived.open("wb") as file:
                file.writelines(delivered := _Hashed(content))
            left = strip(arrived, name) if strip else None
            if is_compressed and not left:
                copy, draft = Copy(sha256=delivered.sha256), arrived
            else:
                with (left or arrived).open("rb") as kept:
                    copy = self._pack(_Hashed(kept), draft, like).model_copy(update={"is_stripped": bool(left)})
        else:
            copy = self._pack(delivered := _Hashed(content), draft, like)
        self.files.store(draft, copy.sha256, move=True)
        self.written.add(copy.sha256)
        return copy, delivered.sha256

    def _pack(self, content: _Hashed, draft: Path, like: Copy | None) -> Copy:
        base, starts = like and like.is_compressed and (like.base or like.sha256), None
        if base and content.size >= _LEAST_BYTES_FOR_A_DIFFERENCE:
            most = _MOST_OF_A_DIFFERENCE * self.files.size(base)
            with closing(self._base(base, draft.parent)) as segments, draft.open("wb") as file:
                starts = pack_difference(content, content.size, segments, file, most)
        if not starts:
            with draft.open("wb") as file:
                pack(content, file)
        stored = Folder(str(draft.parent)).checksum(draft.name)
        return Copy(sha256=stored, is_compressed=True, base=base if base and starts else None, starts=starts or [])

    def fetch(self, copy: Copy, scratch: Path) -> Path:
        """A local path with the bytes that were kept. It lasts until the next call."""
        if not copy.is_compressed:
            return self.files.fetch(copy.sha256, scratch)
        if not (path := scratch / f"{copy.sha256}.bytes").exists():
            for other in scratch.glob("*.bytes"):
                other.unlink()
            with (draft := scratch / "unpacked").open("wb") as file:
                file.writelines(self.segments(copy, scratch))
            draft.rename(path)
        return path

    def segments(self, copy: Copy, scratch: Path) -> Generator[bytes]:
        """The same bytes, piece by piece, without writing them out."""
        for_download = nullcontext(str(scratch)) if self.files.is_local else TemporaryDirectory(dir=scratch)
        with for_download as folder, self.files.fetch(copy.sha256, Path(folder)).open("rb") as file:
            if not copy.is_compressed:
                yield from segments_of(file)
                return
            with mmap(file.fileno(), 0, access=ACCESS_READ) as packed, closing(self._base(copy.base, scratch)) as base:
                yield from unpack(packed, base, copy.starts)

    def content_checksum(self, copy: Copy, scratch: Path) -> str:
        digest = hashlib.sha256()
        for segment in self.segments(copy, scratch):
            digest.update(segment)
        return digest.hexdigest()

    def _base(self, name: str | None, scratch: Path) -> Generator[bytes]:
        yield from self.segments(Copy(sha256=name, is_compressed=True), scratch) if name else ()

    def remove_unused(self, ledger: Ledger) -> None:
        """Remove the objects that the ledger does not name, such as those that a killed run left."""
        for name in self.files.files().keys() - {name for entry in ledger.entries for name in entry.stored.objects}:
            self.files.remove(name)

    def verify(self, loaded: Iterable[tuple[int, str]] = ()) -> None:
        """Check that every file is whole, and that the ledger has each entry that the warehouse was loaded from."""
        entries = self.ledger().entries
        if missing := set(loaded) - {(entry.number, entry.sha256) for entry in entries}:
            raise ArchiveError(
                f"The warehouse was loaded from {len(missing)} file(s) of source {self.source} that the archive at "
                f"{self.folder.url} lacks. Restore the archive from your backup. To start afresh from the landing "
                "files instead, delete the warehouse."
            )
        checksums, present = self.cache.read(ArchiveChecksums), self.files.files()
        for name, file in {name: entry.file for entry in entries for name in entry.stored.objects}.items():
            if name not in present:
                raise self.damaged(f"files/{name}, the copy of {file!r}, is missing")
            stat = present[name]
            if (checksums.of(name, stat) or checksums.note(name, stat, [self.files.checksum(name)])) != [name]:
                raise self.damaged(f"files/{name}, the copy of {file!r}, has changed")
        checksums.save(self.cache, present)
