"""Compress a file with zstd, by itself or as its difference from an earlier one, the base.

Each segment of the file is one frame. In a difference, each frame has a stretch of the base as its zstd prefix. So
memory stays flat, and the segments are packed on all cores.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from mmap import mmap
from typing import IO

from backports import zstd

SEGMENT_BYTES = 1 << 24
PREFIX_BYTES = SEGMENT_BYTES + (1 << 21)
_SAMPLE_BYTES = 128
_SAMPLES = 8
_WORKERS = min(os.cpu_count() or 1, 4)
_OF_DIFFERENCE: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.window_log: 26,
    zstd.CompressionParameter.enable_long_distance_matching: 1,
}


def pack(segments: Iterable[bytes], file: IO[bytes]) -> None:
    file.writelines(_on_all_cores(partial(zstd.compress, segment, 1) for segment in segments))
    if not file.tell():
        file.write(zstd.compress(b""))


def pack_difference(segments: Iterable[bytes], base: mmap, file: IO[bytes], most: float) -> list[int] | None:
    """Returns where each frame's prefix starts in the base; None once the frames are over that share of the file."""
    starts: list[int] = []

    def jobs() -> Iterator[Callable[[], bytes]]:
        expected = 0
        for segment in segments:
            expected = _place_of(segment, base, expected)
            starts.append(max(expected - (PREFIX_BYTES - SEGMENT_BYTES) // 2, 0))
            prefix, expected = _prefix(base, starts[-1]), expected + len(segment)
            yield partial(zstd.compress, segment, options=_OF_DIFFERENCE, zstd_dict=prefix)

    for count, frame in enumerate(_on_all_cores(jobs()), start=1):
        file.write(frame)
        if file.tell() > most * min(count * SEGMENT_BYTES, len(base)):
            return None
    return starts


def unpack(packed: mmap, base: mmap | None, starts: Sequence[int], file: IO[bytes]) -> None:
    def jobs() -> Iterator[Callable[[], bytes]]:
        position, number = 0, 0
        while position < len(packed):
            with memoryview(packed)[position:] as rest:
                end = position + zstd.get_frame_size(rest)
            yield partial(zstd.decompress, packed[position:end], _prefix(base, starts[number]) if base else None)
            position, number = end, number + 1

    file.writelines(_on_all_cores(jobs()))


def _prefix(base: mmap, start: int) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base[start : start + PREFIX_BYTES], is_raw=True).as_prefix


def _place_of(segment: bytes, base: mmap, expected: int) -> int:
    """Where the segment's first rows are in the base. Added and deleted rows move them from where they are expected."""
    for offset in range(0, min(len(segment), _SAMPLES * 1024), 1024):
        found = base.find(
            segment[offset : offset + _SAMPLE_BYTES],
            max(expected - SEGMENT_BYTES // 2, 0),
            expected + SEGMENT_BYTES // 2,
        )
        if found >= offset:
            expected = found - offset
            break
    return min(expected, max(len(base) - SEGMENT_BYTES // 2, 0))


def _on_all_cores(jobs: Iterable[Callable[[], bytes]]) -> Iterator[bytes]:
    """In order, and with few at a time."""
    running: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > _WORKERS:
                yield running.popleft().result()
        yield from (each.result() for each in running)
