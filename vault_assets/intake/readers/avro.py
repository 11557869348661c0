"""Avro container files, as JSON rows."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from backports import zstd

from vault_assets.archive.unpacking import refuse_unpacked
from vault_assets.intake.readers.json import Document, json_rows
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.model.errors import Unreadable

MAX_BLOCK_BYTES = 100_000_000
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "deflate": lambda: zlib.decompressobj(-15),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "zstandard": zstd.ZstdDecompressor,
}
"""The codecs by which a few bytes can stand for gigabytes."""
_BLOCK = {
    "type": "record",
    "name": "block",
    "fields": [
        {"name": "rows", "type": "long"},
        {"name": "content", "type": "bytes"},
        {"name": "marker", "type": {"type": "fixed", "name": "marker", "size": 16}},
    ],
}


def read_avro(path: Path, request: Request) -> RawFile:
    with path.open("rb") as file:
        return replace(json_rows(_records(file, path.stat().st_size), path, request), has_lost_values=True)


def _records(file: IO[bytes], size: int) -> Iterator[Document]:
    import fastavro

    try:
        records, first_block, total = fastavro.reader(file), file.tell(), 0
        while records.codec in _DECOMPRESSORS and file.tell() < size:  # fastavro unpacks a block whatever its size
            block: Any = fastavro.schemaless_reader(file, _BLOCK)
            unpacked = len(_DECOMPRESSORS[records.codec]().decompress(block["content"], MAX_BLOCK_BYTES + 1))
            if unpacked > MAX_BLOCK_BYTES:
                raise Unreadable(f"a block unpacks to more than the limit of {MAX_BLOCK_BYTES:,} bytes")
            refuse_unpacked(total := total + unpacked, size)
        file.seek(first_block)
        for record in records:
            yield record if isinstance(record, dict) else {"value": record}
    except (Unreadable, MemoryError):
        raise
    except Exception:  # fastavro lets the errors of its codecs and of its parsing through as they are
        raise Unreadable("not a whole Avro file; is it cut off?") from None
