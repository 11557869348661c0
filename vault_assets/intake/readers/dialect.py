"""Delimited text in the one form that DuckDB parses for us.

Each line gets a last field, END. By that, a row shows how many fields it had, and an empty line stays a row, so that
lines can be counted. Escaped characters are hidden from the parser, and put back in SQL.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vault_assets.intake.scratch import MAX_LINE_BYTES, exactly
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_literal

END = "\ufdd1"
_HIDDEN = "\ufde0\ufde1\ufde2\ufde3\ufde4\ufde5\ufde6\ufde7"
"""The first stands for an escaped line end."""
_DUMP_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
"""As the tab-separated dumps of PostgreSQL and MySQL write them."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    format: FormatSpec
    is_spaced: bool = False
    """Whether it is typed as `a, b`. That space is then no part of a value."""

    @cached_property
    def _escapes(self) -> dict[str, str]:
        """What each character means after the escape character."""
        escape, quote = self.format.escape, self.format.quote
        if escape in ("", quote):
            return {}
        plain = {each: each for each in ("\n", escape, quote, self.delimiter) if each}
        return plain | (_DUMP_ESCAPES if self.delimiter == "\t" else {})

    def cleaned(self, chunks: Iterable[str]) -> Iterator[str]:
        """Without escapes, and without the spaces after delimiters."""
        quote, hidden, pending = self.format.quote, dict(zip(self._escapes, _HIDDEN, strict=False)), ""
        quoted = f"{re.escape(quote)}[^{re.escape(quote)}]*{re.escape(quote)}" if quote else "(?!)"
        for chunk in chunks:
            if hidden:
                escaped = f"{re.escape(self.format.escape)}([{re.escape(''.join(hidden))}])"
                chunk = re.sub(escaped, lambda match: hidden[match[1]], chunk)
            if not self.is_spaced:
                yield chunk
                continue
            pending += chunk
            if not (quote and pending.count(quote) % 2 and len(pending) < MAX_LINE_BYTES):
                yield re.sub(f"({quoted})|(?<={re.escape(self.delimiter)}) +", r"\1", pending)
                pending = ""
        yield pending

    def marked(self, lines: str) -> str:
        return lines.replace("\n", f"{self.delimiter}{END}\n")

    def scan(self, path: Path, width: int, options: str = "", *, is_rewritten: bool = True) -> str:
        """The columns c0, c1, ..."""
        columns = ", ".join(f"c{index}: 'varchar'" for index in range(width))
        quote, options = sql_literal(self.format.quote), options + ", new_line = '\\n'" * is_rewritten
        return f"""read_csv(
            {exactly(path)}, auto_detect = false, header = false, columns = {{{columns}}},
            delim = {sql_literal(self.delimiter)}, quote = {quote}, escape = {quote}, nullstr = '\\N',
            allow_quoted_nulls = false, max_line_size = {2 * MAX_LINE_BYTES}, hive_partitioning = false,
            compression = 'none'{options})"""

    def value(self, column: str, *, may_span_lines: bool = True) -> str:
        if may_span_lines:
            column = f"replace({column}, {sql_literal(self.marked(chr(10)))}, chr(10))"
        if self._escapes:
            meanings = " || ".join(f"chr({ord(meaning)})" for meaning in self._escapes.values())
            column = f"translate({column}, '{_HIDDEN[: len(self._escapes)]}', {meanings})"
        return f"nullif({column}, '')"

    def records(self, path: Path, width: int, *, strict: bool) -> str:
        """Rows of up to this many fields, as `cells`, with `_width`. It is NULL if a quote was not closed."""
        scan = self.scan(path, width + 1, f", null_padding = true, parallel = false, strict_mode = {strict}")
        joined = "concat(*columns(*))"
        return f"""
            select cells, list_position(cells, '{END}') - 1 as _width,
                1 + coalesce(sum(lines) over (rows between unbounded preceding and 1 preceding), 0) as _line, lines
            from (
                select [*columns(*)] as cells,
                    1 + length({joined}) - length(translate({joined}, chr(10) || '{_HIDDEN[0]}', '')) as lines
                from {scan}
            )"""
