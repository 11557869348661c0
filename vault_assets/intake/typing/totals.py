"""A spreadsheet's closing row of sums, which would otherwise become a key named Total."""

import re

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.values import NUMBERS, ambiguity_of
from vault_assets.model.entities import Source
from vault_assets.model.sql import sql_name

TOTAL_ROW = "the row is the total of those above it"
LABEL = re.compile(r"(grand )?totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal", re.IGNORECASE)


def reject_total_row(scratch: ScratchDb, source: Source, table: str) -> None:
    """The last row is one if its key is such a label and one of its numbers is the sum of those above."""
    labels = [sql_name(column.name) for column in source.key if column.type == "text"]
    numbers = [f"{sql_name(column.name)}::double" for column in source.columns if ambiguity_of(column.type) is NUMBERS]
    if not source.spec.is_folder or not (labels and numbers):
        return
    last = scratch.row(f"select count(*) from {table}")[0] - 1
    if last < 2:
        return
    key = scratch.row(f"select {', '.join(labels)} from {table} where rowid = {last}")
    if any(LABEL.fullmatch(part.rstrip(":")) for part in key if part):
        signed = f"sum(case when rowid = {last} then -{{0}} else {{0}} end)"
        adds_up = " or ".join(f"abs({signed}) < 1e-9 * sum(abs({{0}}))".format(number) for number in numbers)
        scratch.db.execute(
            f"update {table} set _reason = '{TOTAL_ROW}' where rowid = {last} and (select {adds_up} from {table})"
        )
