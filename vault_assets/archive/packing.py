"""Compress a file with zstd, by itself or as its difference from an earlier one, the base.

Each segment of the file is one frame. In a difference, each frame has a stretch of the base as its zstd prefix. So
memory stays flat, the base is never written out, and the segments are packed on all cores.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from mmap import mmap
from typing import IO

from backports import zstd

SEGMENT_BYTES = 1 << 22
PREFIX_BYTES = SEGMENT_BYTES + (1 << 20)
_LEAST_PREFIX_BYTES = 8
_SAMPLE_BYTES = 128
_SAMPLES = 8
_WORKERS = min(os.cpu_count() or 1, 4)
_OF_DIFFERENCE: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.window_log: 24,
    zstd.CompressionParameter.enable_long_distance_matching: 1,
}


def segments_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, SEGMENT_BYTES), b"")


def pack(segments: Iterable[bytes], file: IO[bytes]) -> None:
    file.writelines(_on_all_cores(partial(zstd.compress, segment, 1) for segment in segments))
    if not file.tell():
        file.write(zstd.compress(b""))


def pack_difference(
    segments: Iterable[bytes], size: int, base: Iterable[bytes], file: IO[bytes], most_bytes: float
) -> list[int] | None:
    """Returns where each frame's prefix starts in the base; None once the frames are on course to pass `most_bytes`."""
    starts, window = list[int](), _Window(base)

    def jobs() -> Iterator[Callable[[], bytes]]:
        expected = 0
        for segment in segments:
            expected = window.place_of(segment, expected)
            starts.append(max(expected - (PREFIX_BYTES - SEGMENT_BYTES) // 2, 0))
            prefix, expected = window.prefix(starts[-1]), expected + len(segment)
            yield partial(zstd.compress, segment, options=_OF_DIFFERENCE, zstd_dict=prefix)

    for count, frame in enumerate(_on_all_cores(jobs()), start=1):
        file.write(frame)
        if file.tell() > most_bytes * min(count * SEGMENT_BYTES / size, 1):
            return None
    return starts


def unpack(packed: mmap, base: Iterable[bytes], starts: Sequence[int]) -> Iterator[bytes]:
    def jobs() -> Iterator[Callable[[], bytes]]:
        position, window, remaining = 0, _Window(base), iter(starts)
        while position < len(packed):
            with memoryview(packed)[position:] as rest:
                end = position + zstd.get_frame_size(rest)
            yield partial(zstd.decompress, packed[position:end], window.prefix(next(remaining, 0)))
            position = end

    return _on_all_cores(jobs())


class _Window:
    """The part of a base that the next frames need. Each prefix starts no earlier than the one before."""

    def __init__(self, segments: Iterable[bytes]) -> None:
        self.segments, self.end = iter(segments), 0
        self.kept: dict[int, bytes] = {}
        """By where they start."""

    def prefix(self, start: int) -> tuple[zstd.ZstdDict, int] | None:
        self._read_to(stop := start + PREFIX_BYTES)
        self.kept = {at: segment for at, segment in self.kept.items() if at + len(segment) > start}
        content = b"".join(memoryview(segment)[_within(at, start, stop)] for at, segment in self.kept.items())
        return zstd.ZstdDict(content, is_raw=True).as_prefix if len(content) >= _LEAST_PREFIX_BYTES else None

    def place_of(self, segment: bytes, expected: int) -> int:
        """Where the segment's first rows are. Added and deleted rows move them from where they are expected."""
        start, stop = expected - SEGMENT_BYTES, expected + 2 * SEGMENT_BYTES
        self._read_to(stop)
        for offset in range(0, min(len(segment), _SAMPLES * 1024), 1024):
            for at, kept in self.kept.items():
                within = _within(at, max(start, 0) + offset, stop)
                if (found := kept.find(segment[offset : offset + _SAMPLE_BYTES], within.start, within.stop)) >= 0:
                    return at + found - offset
        return expected

    def _read_to(self, stop: int) -> None:
        while self.end < stop and (segment := next(self.segments, b"")):
            self.kept[self.end], self.end = segment, self.end + len(segment)


def _within(at: int, start: int, stop: int) -> slice:
    """That stretch of the base, in the segment that starts `at`."""
    return slice(max(start - at, 0), max(stop - at, 0))


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed so large a block, it keeps smaller ones for reuse. That spares a page fault per 4 KB."""
    bytes(31 << 20)


def _on_all_cores(jobs: Iterable[Callable[[], bytes]]) -> Iterator[bytes]:
    """In order, and with few at a time."""
    first = list(islice(jobs := iter(jobs), 2))
    if len(first) < 2:  # starting threads would take longer than a small file does
        yield from (job() for job in first)
        return
    _keep_freed_memory()
    running: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool:
        for job in chain(first, jobs):
            running.append(pool.submit(job))
            if len(running) > _WORKERS:
                yield running.popleft().result()
        yield from (each.result() for each in running)
