"""A spreadsheet's closing row of sums, which would otherwise become a key named Total."""

import re

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.values import NUMBERS, ambiguity_of
from vault_assets.model.entities import Source
from vault_assets.model.sql import any_of, sql_name

TOTAL_ROW = "the row is the total of those above it"
LABEL = re.compile(r"(grand )?totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal", re.IGNORECASE)


def find_total_row(scratch: ScratchDb, source: Source, rows: str, count: int) -> int | None:
    """The last row is one if its key is such a label and one of its numbers is the sum of those above."""
    labels = [sql_name(column.name) for column in source.key if column.type == "text"]
    numbers = [f"{sql_name(column.name)}::double" for column in source.columns if ambiguity_of(column.type) is NUMBERS]
    if not source.spec.is_folder or not (labels and numbers) or (last := count - 1) < 2:
        return None
    key = scratch.row(f"select {', '.join(labels)} from {rows} where _row = {last}")
    if not any(LABEL.fullmatch(part.rstrip(":")) for part in key if part):
        return None
    adds_up = (f"abs(sum(if(_row = {last}, -{each}, {each}))) < 1e-9 * sum(abs({each}))" for each in numbers)
    return last if scratch.value(f"select {any_of(adds_up)} from {rows}") else None
