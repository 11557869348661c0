"""The `vault` command. Each command imports what it needs, so that none waits for another's libraries."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vault_assets.cli import output
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project

if TYPE_CHECKING:
    from vault_assets.model.entities import Vault

app = typer.Typer(
    help="Make, inspect and steer a Data Vault. Commands work on ./dbt_project, or on the folder in DBT_PROJECT_DIR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich" if sys.stdout.isatty() else None,
)

File = Annotated[str, typer.Argument(metavar="FILE", help="A delivered file, such as customers/2026-01-05.csv.")]
Entry = Annotated[int | None, typer.Option(help="An earlier content of the file, by its `entry` in `deliveries`.")]


def main() -> None:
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
def suggest() -> None:
    """Profile the landing files and print a vault.yml for them, with the evidence in comments."""
    from vault_assets.suggest import suggest_model

    with output.progress("Profiling") as on_progress:
        model = suggest_model(Project.find(), on_progress)
    typer.echo(model, nl=False)


@app.command()
def plan() -> None:
    """Validate vault.yml, and show what the next run would do and why. Writes nothing."""
    from vault_assets.runs.plan import Planner

    output.show_plan(Planner(*_open()).run())


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each source's last delivery, and what is waiting, held or rejected. Exits with 1 if a person is needed."""
    from vault_assets.queries.status import find_status

    found = find_status(*_open())
    typer.echo(found.model_dump_json(indent=2)) if as_json else output.show_status(found)
    raise typer.Exit(int(found.needs_attention))


@app.command()
def accept(file: File, entry: Entry = None) -> None:
    """Release a held delivery, acknowledge a file's rejected rows, or undo a withdrawal."""
    from vault_assets.intake import decisions

    output.say(decisions.accept(*_open(), file, entry, output.note))


@app.command()
def withdraw(file: File, entry: Entry = None) -> None:
    """Take a delivered file back. The next run leaves the vault as if it had never come."""
    from vault_assets.intake import decisions

    output.say(decisions.withdraw(*_open(), file, entry, output.note))


@app.command()
def history(
    hub: Annotated[str, typer.Argument(metavar="HUB", help="The hub's name in vault.yml.")],
    key: Annotated[list[str], typer.Argument(metavar="KEY...", help="The business key: one value for each part.")],
) -> None:
    """Print one key's timeline: what changed from what to what, when, and from which file."""
    from vault_assets.engines.warehouse import Warehouse
    from vault_assets.queries.timeline import Timeline

    project, vault = _open()
    with Warehouse(project).connect(output.note, read_only=True) as connection:
        events = Timeline(vault, connection, hub, key).events()
    output.table(["When (UTC)", "Table", "What", "File"], [(f"{e.at:%F %T}", e.table, e.what, e.files) for e in events])


@app.command()
def diagram() -> None:
    """Print the hubs, links, satellites, PITs and bridges as a Mermaid diagram."""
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
