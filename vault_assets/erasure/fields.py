"""Empty a row's fields but for those of some columns, also inside JSON."""

import json
import re
from collections.abc import Collection
from typing import Any

from vault_assets.intake.readers.raw import wanted_fields
from vault_assets.model.entities import Column, Source
from vault_assets.model.sources import fold_header

_NUMBER = "\ufdd2"
"""Marks a number that is carried as text, so that it keeps its digits."""


class Reduction:
    """Keeps the fields of these columns. Other declared ones become NULL, and undeclared ones go."""

    def __init__(self, source: Source, kept: Collection[Column]) -> None:
        emptied = {
            fold_header(header)
            for each in source.read_columns
            if each not in kept and each.is_delivered
            for header in each.headers
        }
        own = {fold_header(header) for each in kept if each.is_delivered for header in each.headers}
        self.declared = set(wanted_fields(source))
        self.kept = self.declared - (emptied - own)

    def field(self, header: str, text: str | None) -> str | None:
        if text is None or (header := fold_header(header)) in self.kept:
            return text
        prefix = f"{header}." if header else ""
        if not (text.lstrip().startswith("{") and self._reaches_into(prefix)):
            return None
        document = self._pruned(json.loads(text, parse_float=lambda digits: _NUMBER + digits), prefix)
        return re.sub(f'"{_NUMBER}([^"]*)"', r"\1", json.dumps(document, ensure_ascii=False))

    def _reaches_into(self, prefix: str) -> bool:
        return any(header.startswith(prefix) for header in self.declared)

    def _pruned(self, document: dict[str, Any], prefix: str) -> dict[str, Any]:
        pruned = {}
        for key, value in document.items():
            if (header := prefix + fold_header(key)) in self.kept:
                pruned[key] = value
            elif isinstance(value, dict) and self._reaches_into(f"{header}."):
                pruned[key] = self._pruned(value, f"{header}.")
            elif header in self.declared:
                pruned[key] = None
        return pruned
