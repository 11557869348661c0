"""Pass over the lines that two files have in common and in the same order, at the speed of comparing bytes.

Only runs of whole lines that are equal byte for byte are dropped, from both files alike. So what is left differs by the
same lines as the files do, however poorly the runs were found.
"""

from collections.abc import Iterable
from typing import IO

import numpy as np

_BLOCK_BYTES = 1 << 13
_LOOK_AHEAD_BYTES = 1 << 20
_SHORT_RUN_BYTES = 1 << 8


class _Lines:
    """A file's next whole lines, in `text` from `position` up to `end`. `rest` gets those that are not dropped."""

    def __init__(self, segments: Iterable[bytes], rest: IO[bytes]) -> None:
        self.segments, self.rest = iter(segments), rest
        self.text, self.position, self.end = b"\n", 1, 1

    def fill(self) -> bool:
        """Whether any are left. The line feed before `position` stays, to search from."""
        while self.end - self.position < _LOOK_AHEAD_BYTES and (segment := next(self.segments, b"")):
            self.text = b"".join((memoryview(self.text)[self.position - 1 :], segment))
            self.position, self.end = 1, self.text.rfind(b"\n") + 1
            self.bytes = np.frombuffer(self.text, np.uint8)
        return self.position < self.end

    def line_after(self, position: int) -> int:
        return self.text.find(b"\n", position) + 1 or self.end

    def keep_to(self, position: int) -> None:
        self.rest.write(self.text[self.position : position])
        self.position = position

    def keep_all(self) -> None:
        self.keep_to(len(self.text))
        self.rest.writelines(self.segments)


def drop_common_lines(earlier: Iterable[bytes], later: Iterable[bytes], rests: tuple[IO[bytes], IO[bytes]]) -> None:
    """Write what is left of each file. The shorter the runs, the further it leaps, so shuffled files cost little."""
    old, new, leap = _Lines(earlier, rests[0]), _Lines(later, rests[1]), 0
    while old.fill() and new.fill():
        run, differs = _drop_run(old, new)
        if differs:
            leap = 0 if run >= _SHORT_RUN_BYTES else min(2 * leap + 64, _LOOK_AHEAD_BYTES // 4)
            _leap(old, new, leap)
    old.keep_all()
    new.keep_all()


def _drop_run(old: _Lines, new: _Lines) -> tuple[int, bool]:
    """The run's size, and whether a difference ended it."""
    start, shift = old.position, new.position - old.position
    at, stop, differs = start, min(old.end, new.end - shift), False
    while at < stop and not differs:
        end = min(at + _BLOCK_BYTES, stop)
        unequal = old.bytes[at:end] != new.bytes[at + shift : end + shift]
        first = int(unequal.argmax())
        differs = bool(unequal[first])
        at = at + first if differs else end
    old.position = old.text.rfind(b"\n", start - 1, at) + 1
    new.position = old.position + shift
    return old.position - start, differs


def _leap(old: _Lines, new: _Lines, leap: int) -> None:
    """Go on from the earlier file's line that far ahead, at the place where the later file has it."""
    old.keep_to(anchor := old.line_after(old.position + leap))
    line = old.text[anchor - 1 : old.line_after(anchor)]
    found = new.text.find(line, new.position - 1, new.position + 3 * (leap + len(line)) + _SHORT_RUN_BYTES)
    new.keep_to(found + 1 if found >= 0 else new.line_after(new.position + leap))
