"""What the commands print. Tables are drawn on a terminal, and tab-separated when piped."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from vault_assets.model.errors import some
from vault_assets.model.project import Project

if TYPE_CHECKING:
    from vault_assets.erasure.command import Report
    from vault_assets.plan.steps import Steps
    from vault_assets.queries.events import Event
    from vault_assets.queries.status import Status

_SECONDS_BETWEEN_LINES = 2


def inert(text: str, keep: str = "") -> str:
    """Delivered text cannot steer the terminal."""
    return "".join(each if each.isprintable() or each in keep else repr(each)[1:-1] for each in text)


def say(text: str) -> None:
    typer.echo(inert(text, keep="\n"))


def note(text: str) -> None:
    typer.echo(inert(text, keep="\n"), err=True)


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [["" if cell is None else inert(str(cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        typer.echo("\n".join("\t".join(row) for row in [headers, *cells]))
        return
    from rich import box, console, table, text

    drawn = table.Table(*(table.Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD)
    for row in cells:
        drawn.add_row(*map(text.Text, row))
    console.Console().print(drawn)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. Elsewhere a line now and then, once the work has taken a while."""
    if not sys.stderr.isatty():
        shown_at = [time.monotonic()]

        def now_and_then(subject: str) -> None:
            if time.monotonic() - shown_at[0] > _SECONDS_BETWEEN_LINES:
                shown_at[0] = time.monotonic()
                note(f"{doing} {subject}")

        yield now_and_then
        return
    from rich import console, text

    with console.Console(stderr=True).status(doing) as status:
        yield lambda subject: status.update(text.Text(f"{doing} {inert(subject)}"))


def show_scaffold(folder: Path, project: Project, written: Sequence[Path]) -> None:
    say(f"Added {len(written)} file(s); the vault is {project.root}." if written else f"{project.root} lacks nothing.")
    if not any(path.name != ".gitignore" for path in (project.root / "landing").iterdir()):
        say("Put each source's files under its landing/<source>/, and draft vault.yml with `vault suggest`.")
    if written and project.root / "dbt_project.yml" not in written:
        say("To load from your dbt models instead, draft it with `vault suggest MODEL...`.")
        say("The generated models stay out of git. In a fresh clone, as in CI, run `vault generate` before dbt.")
    say(f"Load it with: cd {shlex.quote(str(folder))} && vault run")


def show_plan(steps: "Steps") -> None:
    has_work = steps.files or steps.tables or steps.stops or steps.plan.stuck
    say("vault.yml is valid." if has_work else "vault.yml is valid, and every table is up to date.")
    if steps.files:
        table(["File", "Next run"], list(steps.files.items()))
    if steps.tables:
        table(
            ["Table", "Next run", "Why"],
            [(steps.graph.nodes[id].name, step.action, step.reason) for id, step in steps.tables.items()],
        )
    for stop in steps.stops:
        say(f"stops: {stop}")
    for id in sorted(steps.plan.stuck & steps.progress.failures.keys()):
        say(f"paused: {steps.graph.nodes[id].name}: {steps.progress.failures[id].describe()}")
    if dropped := steps.progress.dropped:
        say(f"No longer in vault.yml, and left as they are: {', '.join(dropped)}")


def show_status(status: "Status") -> None:
    table(
        ["Source", "Last delivery (UTC)", "File", "Rows", "Rejected"],
        [
            (each.name, f"{each.last_delivery:%F %T}", ", ".join(each.files), each.rows, each.rows_rejected)
            if each.last_delivery
            else (each.name, "none", "", "", "")
            for each in status.sources
        ],
    )
    for source in status.sources:
        rejected = {file: f"{count:,} row(s); see the table `rejects`" for file, count in source.rejected.items()}
        for label, files in (
            ("waiting", source.waiting),
            ("held", source.held),
            ("rejected", rejected),
            ("drift", source.drift),
            ("not loaded", source.warnings),
        ):
            for file, cause in files.items():
                say(f"{label}: {source.name}/{file}: {cause}")
        for problem in source.problems:
            say(f"problem: {source.name}: {problem}")
    for path, advice in status.unclaimed.items():
        say(f"not read: {path}: {advice}")
    for label, lines in (("problem", status.problems), ("note", status.notices), ("due", status.due)):
        for line in lines:
            say(f"{label}: {line}")
    for name, cause in status.failures.items():
        say(f"failed: {name}: {cause}")
    if status.dropped_tables:
        say(f"No longer in vault.yml, and left as they are: {', '.join(status.dropped_tables)}")


def show_events(events: Sequence["Event"]) -> None:
    in_order = sorted(events, key=lambda event: event.at)
    table(["When (UTC)", "Table", "What", "File"], [(f"{e.at:%F %T}", e.table, e.what, e.files) for e in in_order])


def show_erasure(report: "Report", *, is_done: bool) -> None:
    tallies = report.tallies
    if counted := {source: tally for source, tally in tallies.items() if tally.rows}:
        table(
            [
                "Source",
                "Files",
                "Rows that go",
                "Rows that are blanked",
                "Others' rows that lose a value",
            ],
            [
                (
                    source,
                    each.files,
                    each.rows["goes"],
                    each.rows["is blanked"],
                    each.rows["loses a value"],
                )
                for source, each in counted.items()
            ],
        )
    if linked := {key for tally in tallies.values() for key in tally.linked}:
        say(f"Linked to them, and not erased: {some(linked, 50)}")
    for source, tally in tallies.items():
        if tally.trimmed_files:
            say(
                f"{source}: {tally.trimmed_files:,} file(s) are kept as their rows alone. Their other parts, such as a "
                "workbook's other sheets or a zip's other files, cannot be searched and might name these people."
            )
        if tally.rows["is blanked"]:
            say(f"{source}: a blanked row keeps only its key, its time and the columns that `on_erase.keep` names.")
        if tally.followers:
            say(f"{source}: {tally.followers:,} later update(s) left an erased value unchanged, and so lose it too.")
        if tally.silent_followers:
            say(
                f"{source}: {tally.silent_followers:,} partial update(s) of their rows do not repeat the key, so the "
                "values that these sent stay. To remove them too, erase those rows by their own key's hub."
            )
        if tally.undeclared:
            say(f"{source}: in other people's rows, these fields stay unsearched: {some(tally.undeclared, 50)}")
    for cause in report.unread:
        say(f"not searched: {cause}")
    if report.named_files:
        say(f"These files' names hold a key, and stay in the ledger: {some(report.named_files, 50)}")
    if is_done:
        say("They are erased from the archive. The next `vault run`, or run of all assets, clears the warehouse.")
    elif counted:
        say("Nothing is erased yet. Add --yes to erase them for good.")
    else:
        say("These keys were given before. `vault status` says whether their erasure is finished.")
    say(
        "An erasure does not reach: landing files, source tables, seeds, backups, earlier replays, other copies of "
        "the warehouse, tables that vault.yml no longer has, dbt snapshots, models with `full_refresh: false`, "
        "and models that other Dagster definitions build."
    )
