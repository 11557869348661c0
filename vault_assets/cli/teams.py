"""`vault plan --against` and `vault test`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from vault_assets.cli import output
from vault_assets.model.entities import Vault
from vault_assets.model.errors import VaultError, some
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.model.unit_tests import load_tests
from vault_assets.plan.comparison import Comparison, TableChange, compare
from vault_assets.project.commits import project_at
from vault_assets.runs.row_comparison import count_rows
from vault_assets.runs.unit_tests import run_tests


def show_comparison(project: Project, vault: Vault, ref: str, *, counts_rows: bool, as_json: bool) -> None:
    with TemporaryDirectory() as folder:
        earlier = project_at(project, ref, Path(folder) / "earlier")
        try:
            before = load_vault(earlier.model_file)
        except VaultError as error:
            raise VaultError(f"The model of {ref} is not valid: {error}") from None
        comparison = compare(ref, earlier, before, project, vault)
        if counts_rows:
            with output.progress("Building") as on_progress:
                count_rows(comparison, earlier, project, Path(folder), on_progress)
    typer.echo(comparison.model_dump_json(indent=2)) if as_json else output.say("\n".join(_markdown(comparison)))


def _markdown(comparison: Comparison) -> Iterator[str]:
    """It reads well enough in a terminal, and can be pasted into a pull request."""
    tables = comparison.tables
    counts = [
        f"{count} {kind}"
        for kind in ("added", "changed", "removed")
        if (count := sum(each.change == kind for each in tables))
    ]
    yield f"Tables against {comparison.against}: {', '.join(counts) or 'no change'}."
    if rekeyed := [each.name for each in tables if each.hash_keys_change]:
        yield f"\n**Hash keys change** in {some(rekeyed, 8)}. Keys that are stored elsewhere will no longer match."
    yield from (f"\n**Source** {stop}" for stop in comparison.stops)
    if tables:
        headers = ["Table", "Change", "Cost", "Details", *(["Rows"] if any(each.rows for each in tables) else [])]
        yield f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}"
        yield from (f"| {' | '.join(_cells(each)[: len(headers)])} |" for each in tables)
    yield from (f"\n{note}" for note in comparison.notes)


def _cells(table: TableChange) -> list[str]:
    columns = {"adds": table.columns_added, "removes": table.columns_removed, "retypes": table.columns_changed}
    details = "; ".join(f"{verb} {', '.join(names)}" for verb, names in columns.items() if names)
    details = (
        ", ".join(table.columns_added) if table.change == "added" and table.columns_added else details or table.reason
    )
    rows = table.rows and f"{table.rows.before:,} to {table.rows.after:,} (+{table.rows.new:,} -{table.rows.gone:,})"
    return [table.name, table.change, table.cost + ", new hash keys" * table.hash_keys_change, details, rows or ""]


def show_tests(project: Project, vault: Vault, names: Sequence[str]) -> bool:
    """Returns whether all have passed."""
    tests, failed = load_tests(project, vault, names), 0
    for verdict in run_tests(project, tests):
        output.say("\n".join([f"{'PASS' if verdict.has_passed else 'FAIL'} {verdict.name}", *verdict.problems]))
        failed += not verdict.has_passed
        for each in verdict.differences:
            rows = [("missing", *row) for row in each.missing] + [("unexpected", *row) for row in each.unexpected]
            output.table(
                [each.table, *each.columns], [["NULL" if cell is None else cell for cell in row] for row in rows]
            )
    output.say(f"{len(tests) - failed} passed, {failed} failed.")
    return not failed
