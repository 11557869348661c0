"""A folder on disk or in object storage, in which every write is whole or not at all."""

import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

import fsspec

from vault_assets.model.errors import VaultError

CHUNK_BYTES = 1 << 20


class Stat(NamedTuple):
    size: int
    modified: float
    changed: float
    """Moves on every write, even one that puts the modification time back."""
    etag: str = ""
    """Object stores keep whole seconds, so this tells two writes in one second apart."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the path's place when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Those that a killed `replacing` left. Only for a file that nobody else is writing."""
    for left in path.parent.glob(f".{path.name}.*"):
        shutil.rmtree(left) if left.is_dir() else left.unlink()


def link_or_copy(original: Path, path: Path) -> None:
    """For files that nobody changes afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    try:
        path.hardlink_to(original)
    except OSError:  # some file systems have no links
        with replacing(path) as draft:
            shutil.copyfile(original, draft)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def _reporting(url: str) -> Iterator[None]:
    """Each store's library has errors of its own. A missing file stays a FileNotFoundError."""
    try:
        yield
    except (FileNotFoundError, VaultError):
        raise
    except Exception as error:
        raise VaultError(f"{url} cannot be reached: {str(error).partition(chr(10))[0]}") from None


class Folder:
    """A local folder, or one at an fsspec URL."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.is_local = "://" not in url or url.startswith("file://")
        if self.is_local:
            self.fs, self.root = fsspec.filesystem("file"), Path(url.removeprefix("file://")).absolute().as_posix()
            return
        with self._remote():
            self.fs, self.root = fsspec.url_to_fs(self.url, use_listings_cache=False)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.url}/{name}")

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def files(self) -> dict[str, Stat]:
        """Every file below, by its relative path."""
        if self.is_local:
            return dict(_walk(self.root, "", ()))
        with self._remote():
            found = self.fs.find(self.root, detail=True)
        return {path[len(self.root) + 1 :]: _remote_stat(info) for path, info in found.items() if path[-1] != "/"}

    def top(self) -> list[str]:
        """The names directly in the folder. Those of folders end with a slash."""
        if self.is_local:
            return [entry.name + "/" * entry.is_dir() for entry in os.scandir(self.root)]
        with self._remote():
            listed = self.fs.ls(self.root, detail=True)
        found = {each["name"][len(self.root) + 1 :].rstrip("/"): each for each in listed}
        return [name + "/" * (each["type"] == "directory") for name, each in found.items() if name]

    def exists(self, name: str) -> bool:
        with self._remote():
            return bool(self.fs.exists(self.path(name)))

    def size(self, name: str) -> int:
        with self._remote():
            return int(self.fs.size(self.path(name)))

    def open(self, name: str) -> IO[bytes]:
        with self._remote():
            return self.fs.open(self.path(name), "rb")  # type: ignore[no-any-return]

    def read(self, name: str) -> bytes | None:
        try:
            with self.open(name) as file:
                return file.read()
        except FileNotFoundError:
            return None

    def checksum(self, name: str, size: int = sys.maxsize) -> str:
        """Of the file's first `size` bytes."""
        digest = hashlib.sha256()
        with self.open(name) as file:
            while chunk := file.read(min(size - file.tell(), CHUNK_BYTES)):
                digest.update(chunk)
        return digest.hexdigest()

    def write(self, name: str, content: str | bytes) -> None:
        content = content.encode() if isinstance(content, str) else content
        if self.is_local:
            with replacing(Path(self.path(name))) as draft:
                draft.write_bytes(content)
        else:
            with self._remote():
                self.fs.pipe_file(self.path(name), content)

    def store(self, local: Path, name: str, *, move: bool = False) -> None:
        if not self.is_local:
            with self._remote():
                self.fs.put_file(str(local), self.path(name))
            return
        with replacing(Path(self.path(name))) as draft:
            (shutil.move if move else shutil.copyfile)(local, draft)

    def fetch(self, name: str, scratch: Path) -> Path:
        """A local path with the file's bytes."""
        if self.is_local:
            return Path(self.path(name))
        with self._remote():
            self.fs.get_file(self.path(name), str(scratch / "fetched"))
        return scratch / "fetched"

    def remove(self, name: str) -> None:
        with self._remote():
            self.fs.rm_file(self.path(name))

    def move_to(self, other: "Folder", last: str) -> None:
        """An object store has no rename. There, `last` is the last file to be copied and the last to be removed."""
        if self.is_local and not Path(other.root).exists():
            Path(self.root).rename(other.root)
            return
        names = sorted(self.files(), key=lambda name: name == last)
        with self._remote():
            for name in names if not other.exists(last) else ():
                self.fs.makedirs(other.path(name).rpartition("/")[0], exist_ok=True)
                self.fs.cp_file(self.path(name), other.path(name))
        for name in names:
            self.remove(name)

    def _remote(self) -> AbstractContextManager[None]:
        return nullcontext() if self.is_local else _reporting(self.url)


def _walk(folder: str, prefix: str, above: tuple[int, ...]) -> Iterator[tuple[str, Stat]]:
    """Unlike fsspec's walk, this follows linked folders and does not pass over one that it may not read."""
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return
    for entry in entries:
        try:
            stat = entry.stat()
        except FileNotFoundError:
            continue
        if entry.is_file():
            yield prefix + entry.name, Stat(stat.st_size, stat.st_mtime, stat.st_ctime)
        elif entry.is_dir() and not entry.name.startswith(".") and entry.inode() not in above:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, entry.inode()))


def _remote_stat(info: dict[str, Any]) -> Stat:
    """Each store has its own names for the time and the ETag. A time of 0 means that it gives none."""
    plain = {key.lower().replace("_", ""): value for key, value in info.items()}
    moment = next(filter(None, map(plain.get, ("lastmodified", "mtime", "updated", "modified", "created"))), 0)
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    modified = moment if isinstance(moment, int | float) else moment.timestamp()
    return Stat(info["size"], modified, modified, str(plain.get("etag", "")))
