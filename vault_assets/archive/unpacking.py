"""Delivered files that are compressed: open them, within a limit on what they may unpack to."""

import gzip
import hashlib
import zlib
from typing import IO, Any

from backports import zstd

from vault_assets.archive.storage import CHUNK_BYTES, Folder
from vault_assets.model.errors import Unreadable

MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 200_000_000
BROKEN_PACKING = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)


def unpacked(file: IO[bytes], name: str) -> IO[bytes]:
    openers: dict[str, Any] = {"gz": gzip.open, "zst": zstd.open}
    opener = openers.get(name.lower().rpartition(".")[2])
    return opener(file) if opener else file


def refuse_unpacked(size: int, packed_size: int) -> None:
    if size > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_size):
        raise Unreadable(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size")


def unpacked_checksum(folder: Folder, name: str, path: str, size: int) -> str | None:
    """The checksum of what the file `name` unpacks to, by the ending of `path`. None if it does not unpack."""
    digest, total = hashlib.sha256(), 0
    try:
        with folder.open(name) as file, unpacked(file, path) as content:
            while chunk := content.read(CHUNK_BYTES):
                refuse_unpacked(total := total + len(chunk), size)
                digest.update(chunk)
    except (*BROKEN_PACKING, Unreadable):
        return None
    return digest.hexdigest()
