"""What python-calamine does not tell of an .xlsx file: formulas and errors without a value, and padding with zeros."""

import re
from functools import reduce
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from vault_assets.intake.readers.raw import LOST_VALUE
from vault_assets.model.errors import Unreadable

MAX_CELLS = 50_000_000
_CELL = re.compile(rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)(\d+)")([^>]*?)(?:/>|>(.*?)</(?:\w+:)?c>)', re.DOTALL)
_COLUMN = re.compile(rb'c r="([A-Z]+)\d+"[^>/]*>')
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)")
_MAY_LACK_VALUE = re.compile(rb't="e"|<(?:\w+:)?f[ >/]')


class Package:
    """The sheets' XML. A sheet is read into memory as one rectangle, so its size is checked first."""

    def __init__(self, archive: ZipFile) -> None:
        def elements(member: str, path: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(archive.read(member)).findall(path) if member in archive.namelist() else []

        targets = {each.get("Id"): each.get("Target", "") for each in elements("xl/_rels/workbook.xml.rels", "*")}
        self.sheets = {}
        for sheet in elements("xl/workbook.xml", "{*}sheets/*"):
            target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
            self.sheets[sheet.get("name")] = xml = archive.read(target[1:] if target[0] == "/" else f"xl/{target}")
            _refuse_size(xml)
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in elements("xl/styles.xml", "{*}numFmts/*")}
        formats = [codes.get(each.get("numFmtId"), "") for each in elements("xl/styles.xml", "{*}cellXfs/*")]
        self.padding = {b"%d" % style: len(code) for style, code in enumerate(formats) if re.fullmatch("00+", code)}

    def restore_cells(self, sheet: str, rows: list[list[Any]]) -> dict[tuple[int, int], str]:
        """Put lost values into the rows. Returns the whole numbers that are shown padded, as shown."""
        xml, padded = self.sheets[sheet], {}
        for letters, number, attributes, content in _CELL.findall(xml) if self._has_such_cells(xml) else ():
            row, column = int(number) - 1, _column_number(letters) - 1
            if row >= len(rows) or column >= len(rows[row]):
                if not content:
                    continue
                rows += [[] for _ in range(row + 1 - len(rows))]
                for each in rows:
                    each += [""] * (max(column + 1, len(rows[0])) - len(each))
            value, style = _VALUE.search(content), re.search(rb'\bs="(\d+)"', attributes)
            if _MAY_LACK_VALUE.search(attributes + content) and not value and b't="str"' not in attributes:
                rows[row][column] = LOST_VALUE
            elif style and style[1] in self.padding and isinstance(cell := rows[row][column], float) and cell % 1 == 0:
                padded[row, column] = f"{int(cell):0{self.padding[style[1]]}}" if abs(cell) < 1e15 else LOST_VALUE
        return padded

    def _has_such_cells(self, xml: bytes) -> bool:
        return bool(self.padding or _MAY_LACK_VALUE.search(xml))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _refuse_size(xml: bytes) -> None:
    width = max(map(_column_number, set(_COLUMN.findall(xml))), default=0)
    last_value = max(xml.rfind(b"v>"), xml.rfind(b"is>"))
    row = re.match(rb'row r="(\d+)"', xml[(start := xml.rfind(b'row r="', 0, last_value)) : start + 30])
    if row and int(row[1]) * width > MAX_CELLS:
        raise Unreadable(f"the sheet spans more than the limit of {MAX_CELLS:,} cells", int(row[1]))
