"""Write the generated part of a vault's dbt project: its models, their docs and tests, its sources and the macros."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from vault_assets.archive.storage import write_text
from vault_assets.codegen.arguments import macro_argument
from vault_assets.codegen.checks import VAULT_TAG, checks_of
from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.settings import project_settings
from vault_assets.codegen.sql import jinja
from vault_assets.intake.export.layout import LISTING_COLUMNS
from vault_assets.model.entities import Column, Source, Vault, sql_type
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.model.spec import VaultSpec
from vault_assets.model.tables import Catalogue

SOURCE_NAME = "source"
MARK = "Generated from vault.yml; edits are overwritten."
_LIST = ".gitignore"
"""Names the generated files of its folder."""


def generated_folders(project: Project) -> tuple[Path, Path]:
    """Where the models and the macros go: under the first of the project's model and macro paths."""
    settings = project_settings(project)
    models, macros = ((settings.get(f"{kind}-paths") or [f"{kind}s"])[0] for kind in ("model", "macro"))
    return project.root / models / "vault", project.root / macros / "vault"


def generate(project: Project, vault: Vault) -> None:
    models, macros = generated_folders(project)
    _synchronise(models, dict(_model_files(vault)))
    packaged = EXAMPLE / "macros" / "vault"
    if macros != packaged:
        files = {path.relative_to(packaged).as_posix(): path.read_text("utf-8") for path in packaged.rglob("*.sql")}
        _synchronise(macros, files)
    _write_if_changed(project.root / "vault.schema.json", json_schema())
    project.data.mkdir(exist_ok=True)  # plain dbt would wait for the warehouse's folder as it waits for its lock


def json_schema() -> str:
    return json.dumps(VaultSpec.model_json_schema(), indent=1) + "\n"


def _synchronise(folder: Path, files: dict[str, str]) -> None:
    """Write these files, and delete the others that were generated. Any file of the user's stays, and git sees it.

    Unchanged files are not written, so dbt need not parse them again.
    """
    earlier = _generated_files(folder)
    if taken := sorted(name for name in files.keys() - earlier if (folder / name).exists()):
        raise VaultError(f"{folder / taken[0]} is in the place of a generated file. Move it to another folder.")
    if not earlier >= files.keys():  # a kill must not leave a file that the list lacks
        _write_if_changed(folder / _LIST, _listing(earlier | files.keys()))
    for name, content in files.items():
        _write_if_changed(folder / name, content)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    _write_if_changed(folder / _LIST, _listing(files))


def _listing(names: Iterable[str]) -> str:
    return "".join([f"# {MARK}\n", *(f"/{name}\n" for name in sorted([_LIST, *names]))])


def _generated_files(folder: Path) -> set[str]:
    """The generated files, as the folder's list names them. If the list is lost, their content shows which they are."""
    lines = (folder / _LIST).read_text("utf-8").splitlines() if (folder / _LIST).exists() else []
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.[sy][qm]l")}
    if lines[:1] == [f"# {MARK}"] and f"/{_LIST}" in lines:
        return {line[1:] for line in lines} & present.keys()
    is_generated = re.compile(rf"\A.*{MARK}|\{{% (macro \w*vault_|test vault_|materialization vault)".encode())
    return {name for name, path in present.items() if is_generated.search(path.read_bytes())}


def _write_if_changed(path: Path, content: str) -> None:
    if not path.exists() or path.read_bytes() != content.encode():
        write_text(path, content)


def _model_files(vault: Vault) -> Iterator[tuple[str, str]]:
    if vault.sources:
        tables = [_source(source) for source in vault.sources.values()]
        yield "sources.yml", _yaml({"sources": [{"name": SOURCE_NAME, "tables": tables}]})
    for table in Catalogue(vault):
        argument, config = macro_argument(vault, table), vault.config_of(table.entity)
        yield f"{table.layer}/{table.name}.sql", f"{{# {MARK} #}}\n{{{{ vault_table({jinja(argument)}) }}}}\n"
        model = {
            "name": table.name,
            "description": _as_text(table.description),
            "config": config | {"tags": [VAULT_TAG, table.layer, *config.get("tags", ())]},
            "columns": list(map(_column, table.columns)),
            "data_tests": list(checks_of(vault, table, argument)),
        }
        yield f"{table.layer}/{table.name}.yml", _yaml({"models": [model]})


def _source(source: Source) -> dict[str, Any]:
    # dbt looks only at sources that have a threshold, so one without gets a threshold that is never reached.
    thresholds = {"warn_after": {"count": 365_000, "period": "day"}}
    for key, span in source.spec.freshness or ():
        if span:
            thresholds[key] = {"count": math.ceil(span.length.total_seconds() / 60), "period": "minute"}
    return {
        "name": source.name,
        "description": _as_text(source.description or f"The deliveries of {source.name} ({source.kind})."),
        "columns": list(map(_column, source.columns)),
        "config": {
            "tags": [VAULT_TAG, *source.spec.config.get("tags", ())],
            "freshness": thresholds,
            "loaded_at_query": f"{{{{ vault_loaded_at({jinja(source.name)}, {jinja(LISTING_COLUMNS)}) }}}}",
        },
    }


def _column(column: Column) -> dict[str, Any]:
    return {"name": column.name, "data_type": sql_type(column.type), "description": _as_text(column.description or "")}


def _as_text(description: str) -> str:
    """dbt renders descriptions, so one with a brace goes in as a Jinja string."""
    return f"{{{{ {jinja(description)} }}}}" if {"{", "}"} & set(description) else description


def _yaml(content: dict[str, Any]) -> str:
    return f"# {MARK}\n" + yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=120)
