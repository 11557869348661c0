"""What one version of the model changes against another, and what that costs. It needs no warehouse."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from vault_assets.codegen.arguments import macro_argument
from vault_assets.codegen.generate import generated_folders
from vault_assets.codegen.settings import code_folders, project_settings
from vault_assets.intake.pipeline import Intake
from vault_assets.intake.review.model_change import settings_of
from vault_assets.model.entities import Source, Vault
from vault_assets.model.errors import some
from vault_assets.model.project import Project
from vault_assets.model.tables import Catalogue, Table
from vault_assets.plan.steps import Step, in_full, step_after_edit
from vault_assets.project.manifest import Version

_READ_ANEW = ("format", "format_by_file", "files", "timezone", "kind", "key", "feed", "time", "within")
"""A change to these may read a loaded file differently."""


class Rows(BaseModel):
    """`gone` and `new` are counted in the columns that both versions have. A changed row is one of each."""

    before: int = 0
    after: int = 0
    gone: int = 0
    new: int = 0


class TableChange(BaseModel):
    name: str
    change: str
    """added, removed or changed"""
    cost: str
    reason: str = ""
    columns_added: list[str] = []
    columns_removed: list[str] = []
    columns_changed: list[str] = []
    hash_keys_change: bool = False
    rows: Rows | None = None


class Comparison(BaseModel):
    against: str
    tables: list[TableChange]
    stops: list[str]
    """The sources that will or may stop until a person confirms the change."""
    notes: list[str] = []


def compare(ref: str, earlier: Project, before: Vault, project: Project, now: Vault) -> Comparison:
    models = {change.name: change for change in _own_models(earlier, project)}
    tables = _Tables(before, now, models).changes()
    return Comparison(against=ref, tables=[*tables, *models.values()], stops=list(_stops(project, before, now)))


class _Tables:
    def __init__(self, before: Vault, now: Vault, models: dict[str, TableChange]) -> None:
        self.before, self.now, self.found = before, now, dict(models)
        self.old, self.new = ({table.name: table for table in Catalogue(vault)} for vault in (before, now))
        self.rekeyed = set(self._rekeyed())

    def changes(self) -> Iterator[TableChange]:
        for name, table in self.new.items():  # parents come first
            if change := self._change(table) if name in self.old else _added(table):
                self.found[name] = change
                yield change
        for name in (name for name in self.old if name not in self.new):
            yield TableChange(
                name=name, change="removed", cost="none", reason="it stays in the warehouse until you drop it"
            )

    def _rekeyed(self) -> Iterator[str]:
        """The hash key columns whose values change for the same rows."""
        for name in self.before.sources.keys() & self.now.sources.keys():
            old, new = self._hash_inputs(self.before, name), self._hash_inputs(self.now, name)
            for key in (key for key in old.keys() & new.keys() if old[key] != new[key]):
                role = self.now.sources[name].roles.get(key.removeprefix("hk_"))
                yield from (key, f"hk_{role.hub.name}") if role else (key,)

    def _hash_inputs(self, vault: Vault, name: str) -> dict[str, Any]:
        """A column counts by where its values come from, so that a new name for it changes nothing."""
        source = vault.sources[name]
        origins = {f'"{each.name}"': each.sql or each.headers[:1] for each in source.columns}
        keys = macro_argument(vault, next(Catalogue(vault).staging(source)))["hash_keys"]
        return {
            key: [
                vault.hash,
                *(part | {"value": origins.get(part["value"], part["value"])} for part in hashed["parts"]),
            ]
            for key, hashed in keys.items()
        }

    def _change(self, table: Table) -> TableChange | None:
        old = self.old[table.name]
        was, now = ({column.name: column.type for column in each.columns} for each in (old, table))
        change = TableChange(
            name=table.name,
            change="changed",
            cost="",
            columns_added=[name for name in now if name not in was],
            columns_removed=[name for name in was if name not in now],
            columns_changed=[
                f"{name} ({was[name]} to {now[name]})" for name in now if was.get(name, now[name]) != now[name]
            ],
            hash_keys_change=any(
                key in self.rekeyed for name in now.keys() & was.keys() for key in (name, name.removesuffix("_v"))
            ),
        )
        if not (step := self._step(old, table)):
            return None
        change.cost, change.reason = step.action, step.reason
        return change

    def _step(self, old: Table, table: Table) -> Step | None:
        was, now = macro_argument(self.before, old), macro_argument(self.now, table)
        configs = self.before.config_of(old.entity), self.now.config_of(table.entity)
        versions = (Version(each["shape"], each["definition"]) for each in (was, now))
        edited = step_after_edit(table.kind, *versions)
        parents = [self.found[name] for name in now["refs"] if name in self.found and self.found[name].cost != "config"]
        if any(configs[0].get(key) != configs[1].get(key) for key in ("schema", "database")):
            return Step("rebuild", "it moves to another schema")
        if now.get("is_view") and (edited or parents):
            return Step("view", edited.reason if edited else f"follows {some([each.name for each in parents])}")
        if edited:
            return edited
        if parents:
            action = "restate" if table.kind == "computed" else in_full(table.kind)
            return Step(action, f"follows {some([each.name for each in parents])}")
        return Step("config", "its dbt config changed") if configs[0] != configs[1] else None


def _added(table: Table) -> TableChange:
    columns = [column.name for column in table.columns]
    cost = "view" if table.kind in ("history", "wide") else "load"
    return TableChange(name=table.name, change="added", cost=cost, columns_added=columns)


def _own_models(earlier: Project, project: Project) -> Iterator[TableChange]:
    def texts(of: Project) -> dict[str, bytes]:
        folders = (of.root / each for each in code_folders(project_settings(of), "model"))
        generated = generated_folders(of)[0]
        paths = (path for folder in folders for path in folder.rglob("*.sql") if not path.is_relative_to(generated))
        return {path.stem: path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(paths)}

    old, new = texts(earlier), texts(project)
    for name in (name for name in new | old if old.get(name) != new.get(name)):
        change = "added" if name not in old else "removed" if name not in new else "changed"
        yield TableChange(name=name, change=change, cost="build" if name in new else "none", reason="your own model")


def _stops(project: Project, before: Vault, now: Vault) -> Iterator[str]:
    """Where the archive is at hand, its files show whether a source stops. Without it, the settings say that it may."""
    claimed = {*now.sources, *(source.spec.renamed_from for source in now.sources.values())}
    for name in (name for name in before.sources if name not in claimed):
        yield f"{name} is gone from the model: its tables will stop until you run `vault accept source/{name}`."
    for name, source in now.sources.items():
        old = before.sources.get(name) or before.sources.get(source.spec.renamed_from or "")
        if not old or settings_of(old) == settings_of(source):
            continue
        intake = Intake(project, now, source)
        if intake.archive.exists():
            yield from (f"{name} will stop: {cause}" for cause in [intake.would_stop(intake.archive.ledger())] if cause)
        elif causes := list(_why_it_may_stop(old, source)):
            yield f"{name} may stop, as {' and '.join(causes)}. With the archive at hand, this command can tell."


def _why_it_may_stop(old: Source, new: Source) -> Iterator[str]:
    was, now = settings_of(old), settings_of(new)
    if changed := [f"`{key}`" for key in _READ_ANEW if was.get(key) != now.get(key)]:
        yield f"its {', '.join(changed)} changed"
    known = {header: column.type for column in old.read_columns for header in column.headers}
    columns = [column for column in new.read_columns if column.is_delivered]
    if required := [each.name for each in columns if not each.optional and known.keys().isdisjoint(each.headers)]:
        yield f"loaded files may lack {some(required)}, which is not `optional`"
    if retyped := [each.name for each in columns if known.get(each.headers[0], each.type) != each.type]:
        yield f"loaded values may not fit the new type of {some(retyped)}"
