"""The `vault` command. Each command imports what it needs, so that none waits for another's libraries."""

import gc
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vault_assets import GC_THRESHOLD
from vault_assets.cli import output
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project

if TYPE_CHECKING:
    from vault_assets.model.entities import Vault
    from vault_assets.runs.decisions import Decisions

app = typer.Typer(
    help="Make, inspect and steer a Data Vault. Commands work on ./dbt_project, or on the folder in DBT_PROJECT_DIR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich" if sys.stdout.isatty() else None,
)

File = Annotated[str, typer.Argument(metavar="FILE", help="A delivered file, such as customers/2026-01-05.csv.")]
Hub = Annotated[str, typer.Argument(metavar="HUB", help="The hub's name in vault.yml.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why. The ledger and `deliveries` keep it.")]
Entry = Annotated[int | None, typer.Option(help="An earlier content of the file, by its `entry` in `deliveries`.")]


def _time(text: str) -> datetime:
    from vault_assets.model.zones import parse_time

    try:
        return parse_time(text)
    except VaultError as error:
        raise typer.BadParameter(str(error)) from None


def _moment(text: str) -> datetime:
    time = _time(text if len(text) > len("2026-01-05") else f"{text} 23:59:59.999999")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _encoding_of_source(text: str) -> tuple[str, str]:
    source, _, encoding = text.partition("=")
    try:
        "a".encode(encoding)
    except LookupError:
        raise VaultError(f"--encoding {text}: expected a source and its encoding, such as crm=cp1252") from None
    return source, encoding


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    try:
        app()
    except (VaultError, OSError) as error:
        output.note(str(error))
        sys.exit(2)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or a dbt project to add to.")] = Path(),
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example's model, files and marts.")] = False,
) -> None:
    """Make a new vault, or add what a vault needs to a dbt project. Overwrites nothing."""
    from vault_assets.codegen.scaffold import scaffold

    output.show_scaffold(folder, *scaffold(folder, empty=empty))


@app.command()
def suggest(
    relations: Annotated[
        list[str] | None, typer.Argument(metavar="[RELATION]...", help="dbt models, or sources as source.table.")
    ] = None,
    encoding: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE=NAME", help="Of files that are not UTF-8, such as crm=cp1252.")
    ] = None,
) -> None:
    """Profile the landing files, or dbt's relations, and print a vault.yml with the evidence in comments."""
    from vault_assets.suggest import suggest_for_relations, suggest_model

    with output.progress("Profiling") as on_progress:
        if relations:
            from vault_assets.queries.relations import describe_relations

            model = suggest_for_relations(Project.find(), describe_relations(Project.find(), relations), on_progress)
        else:
            model = suggest_model(Project.find(), on_progress, dict(map(_encoding_of_source, encoding or ())))
    typer.echo(model, nl=False)


@app.command()
def run(
    selection: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SELECTION]", help="Assets, as Dagster selects them: hub_order, 'source/orders*', '*'."
        ),
    ] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Build the selected tables anew.")] = False,
) -> None:
    """Take deliveries in and load what is due, without Dagster. Exits with 1 if a person is needed."""
    from vault_assets.cli.running import run_vault

    raise typer.Exit(int(not run_vault(Project.find(), selection or [], full_refresh=full_refresh)))


@app.command()
def plan(
    against: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare the model with that of this git commit instead.")
    ] = None,
    rows: Annotated[
        bool, typer.Option("--rows", help="Build both from the archive, and count the rows that differ.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Validate vault.yml, and show what the next run would do and why. Writes nothing."""
    if against:
        from vault_assets.cli.teams import show_comparison

        return show_comparison(*_open(), against, counts_rows=rows, as_json=as_json)
    if rows or as_json:
        raise VaultError("--rows and --json need --against REF. For the vault's state as JSON, see `vault status`.")
    from vault_assets.plan.observing import observe
    from vault_assets.plan.plan import make_plan
    from vault_assets.plan.steps import Steps
    from vault_assets.project.parsing import peek

    return output.show_plan(Steps(make_plan(observe(peek(*_open()), datetime.now(UTC)))))


@app.command()
def test(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
) -> None:
    """Run the tests in tests/vault/, each in a scratch vault. Exits with 1 if rows differ."""
    from vault_assets.cli.teams import show_tests

    raise typer.Exit(int(not show_tests(*_open(), names or [])))


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each source's last delivery, and what is waiting, held or rejected. Exits with 1 if a person is needed."""
    from vault_assets.project.parsing import peek
    from vault_assets.queries.status import find_status

    found = find_status(peek(*_open()))
    typer.echo(found.model_dump_json(indent=2)) if as_json else output.show_status(found)
    raise typer.Exit(int(found.needs_attention))


@app.command()
def accept(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A delivered file; or source/NAME, to confirm a change to it.")
    ],
    entry: Entry = None,
    at: Annotated[
        datetime | None,
        typer.Option(parser=_time, metavar="TIME", help="Give the file this time, in the source's zone."),
    ] = None,
    reason: Reason = None,
    same_log: Annotated[
        bool, typer.Option("--same-log", help="The file's positions are right, and its log has not started again.")
    ] = False,
) -> None:
    """Release a held delivery, acknowledge a file's rejected rows, undo a withdrawal, or confirm a changed source."""
    output.say(_decisions().accept(file, entry, at, reason, same_log=same_log))


@app.command()
def withdraw(file: File, entry: Entry = None, reason: Reason = None) -> None:
    """Take a delivered file back. The next run leaves the vault as if it had never come."""
    output.say(_decisions().withdraw(file, entry, reason))


@app.command()
def take_over() -> None:
    """Make this vault the writer of the archive in VAULT_ARCHIVE_URL."""
    output.say(_decisions().take_over())


@app.command()
def show(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A vault table, or one of your marts.")],
    columns: Annotated[list[str] | None, typer.Argument(metavar="[COLUMN]...", help="By default, all.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="The table as it stood then, in UTC.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=1_000_000, help="The most rows to print.")] = 50,
) -> None:
    """Print a table's first rows, sorted by the columns that are shown."""
    from vault_assets.queries.tables import first_rows

    names, rows = first_rows(Project.find(), table, columns or [], as_of, limit + 1, output.note)
    output.table(names, [["NULL" if cell is None else cell for cell in row] for row in rows[:limit]])
    if len(rows) > limit:
        output.note(f"These are the first {limit:,} rows; --limit shows more.")


@app.command()
def history(
    hub: Hub,
    key: Annotated[list[str], typer.Argument(metavar="KEY...", help="The business key: one value for each part.")],
) -> None:
    """Print one key's timeline: what changed from what to what, when, and from which file."""
    from vault_assets.model.keys import given_key
    from vault_assets.queries.corrections import replaced_values
    from vault_assets.queries.reader import Reader
    from vault_assets.queries.timeline import Timeline

    project, vault = _open()
    key = given_key(found := vault.hub_named(hub), key)
    events = list(replaced_values(project, vault, found, key))
    with (reader := Reader(project)).connect(output.note) as connection:
        events += Timeline(vault, reader, connection, found, key).events()
    if not events:
        raise VaultError(f"{found.table} has no key {' '.join(key)!r}.")
    output.show_events(events)


@app.command()
def erase(
    hub: Hub,
    key: Annotated[
        list[str] | None, typer.Argument(metavar="KEY...", help="The business key: one value for each part.")
    ] = None,
    from_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file without a header, with a key on each line.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase for good. Without it, the rows are only counted.")] = False,
) -> None:
    """Remove a person from the archive. The next run removes them from all that is derived."""
    from vault_assets.erasure.command import Eraser, read_keys

    project, vault = _open()
    if not (keys := [*([key] if key else []), *(read_keys(from_file) if from_file else [])]):
        raise VaultError("Give a key, or a file of keys with --from-file.")
    with output.progress("Searching") as on_progress:
        report = Eraser(project, vault, vault.hub_named(hub), keys, on_progress).run(
            is_confirmed=yes, waiting=output.note
        )
    output.show_erasure(report, is_done=yes)
    raise typer.Exit(int(bool(yes and report.unread)))


@app.command()
def replay(
    known_at: Annotated[
        datetime,
        typer.Option(parser=_moment, metavar="TIME", help="In UTC, unless it has an offset. A date means its end."),
    ],
    into: Annotated[Path, typer.Option(metavar="FILE", help="A new DuckDB file.")],
) -> None:
    """Build the vault and its marts in a new file, from what the archive knew at a past time."""
    from vault_assets.runs.replay import replay

    with output.progress("Replaying") as on_progress:
        notes = replay(*_open(), known_at, into, on_progress)
    output.say("\n".join([f"{into} has the vault as it was known at {known_at:%F %T} UTC.", *notes]))


@app.command()
def diagram() -> None:
    """Print the vault and its star as a Mermaid diagram."""
    from vault_assets.model.diagram import mermaid

    typer.echo(mermaid(_open()[1]))


@app.command()
def generate() -> None:
    """Write the dbt models from vault.yml, for plain dbt commands. Dagster does this by itself."""
    from vault_assets.codegen.generate import generate, generated_folders

    project, vault = _open()
    generate(project, vault)
    output.say(f"The models are in {generated_folders(project)[0]}.")


def _open() -> tuple[Project, "Vault"]:
    from vault_assets.model.load import load_vault

    project = Project.find()
    return project, load_vault(project.model_file)


def _decisions() -> "Decisions":
    from vault_assets.runs.decisions import Decisions

    return Decisions(*_open(), output.note)
