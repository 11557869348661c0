"""One source, taken in without dbt: quick enough to give each case a vault of its own."""

import os
import re
import shlex
import shutil
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from vault_assets.intake.pipeline import Intake
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.typing.columns import ascending, row_order
from vault_assets.model.load import load_vault
from vault_assets.runs.taking_in import open_source
from vault_assets_tests.harness import Sandbox

_FOLDERS = []


@cache
def shared_scratch(process):
    """Opening a scratch database takes longer than most cases do, so each process has one."""
    _FOLDERS.append(folder := TemporaryDirectory())
    return ScratchDb(Path(folder.name))


class Inbox:
    def __init__(self, folder, columns="id: text, value: text", kind="snapshot", key="id", settings=""):
        model = f"sources:\n  s: {{kind: {kind}, key: [{key}], columns: {{{columns}}}, {settings}}}\n"
        self.vault = Sandbox(folder, model)
        self.project, self.said = self.vault.project, []

    @property
    def intake(self):
        model = load_vault(self.project.model_file)
        return Intake(self.project, model, model.sources["s"])

    def drop(self, name, content, **options):
        return self.vault.drop(f"s/{name}", content.encode() if isinstance(content, str) else content, **options)

    def take(self, files=None, thorough=True):
        for name, content in (files or {}).items():
            self.drop(name, content)
        with (scratch := shared_scratch(os.getpid())).tidying():
            intake = self.intake
            self.outcome = intake.take_in(open_source(intake, scratch, print, is_thorough=thorough), self.said.append)
        self.summary, self.details = self.outcome.summary, self.intake.details()
        return self

    def look(self, now=None):
        return self.intake.look(now or datetime.now(UTC))

    def decide(self, action, name, **options):
        self.vault.decide(action, name, **options)
        return self.take()

    @property
    def statuses(self):
        return [(file.file, file.status) for file in self.details.files]

    @property
    def problem(self):
        return "\n".join(self.summary.problems("s"))

    def rows(self, columns="columns('^[^_]')"):
        """The rows of each delivery, as dbt gets to know them."""
        if not (files := list(self.project.typed.glob("rows/s/*/*.parquet"))):
            return []
        rows, source = parquet(files, by_name=True), self.intake.source
        if source.is_whole:  # they come as differences
            times = {f"timestamp '{file.delivered_at:%F %T.%f}'" for file in self.details.files if file.delivery}
            rows = f"""(
                select published.* replace (_time as _delivered_at)
                from {rows} as published join (select unnest([{", ".join(times)}]) as _time) on _ldts <= _time
                qualify row_number() over (partition by _time, "{source.key_column}" order by _ldts desc) = 1
            ) where not _is_deleted"""
        order = f'_delivered_at, _part, _row, "{source.key_column}"'  # a snapshot's parts share their row numbers
        return duckdb.sql(f"select {columns} from {rows} order by {order}").fetchall()

    def current(self, columns="id, value"):
        """The source's rows after its last delivery, sorted."""
        if not (files := list(self.project.typed.glob("rows/s/*/*.parquet"))):
            return []
        source = self.intake.source
        order = ", ".join(f'"{name}" desc nulls last' for name in row_order(source))
        last = f'qualify row_number() over (partition by "{source.key_column}" order by {order}) = 1'
        rows = f"(from {parquet(files, by_name=True)} {last}) where not _is_deleted"
        return duckdb.sql(f"select {columns} from {rows} order by all").fetchall()

    def history(self, key, columns="value, _ldts"):
        """One key's exported rows, in the order in which they apply."""
        rows = parquet(self.project.typed.glob("rows/s/*/*.parquet"), by_name=True)
        source = self.intake.source
        order = ascending(row_order(source))
        return duckdb.execute(
            f'select {columns} from {rows} where "{source.key_column}" = ? order by {order}', [key]
        ).fetchall()

    def follow(self, action, file=None, time=None):
        """Run the `vault` command that the problem advises."""
        commands = [shlex.split(each) for each in re.findall(rf"`vault ({action} [^`]+)`", self.problem)]
        _, path, *options = next(
            each for each in commands if ("--at" in each) == bool(time) and (file or "") in each[1]
        )
        number = int(options[1]) if options[:1] == ["--entry"] else None
        return self.decide(action, path, number=number, **({"at": time} if time else {}))

    def move(self, old, new):
        target = self.project.root / "landing/s" / new
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.project.root / "landing/s" / old).rename(target)

    def clear(self):
        shutil.rmtree(self.project.root / "landing/s")
        return self

    def rejects(self):
        return duckdb.sql(
            f"select line, reason, text from {parquet([self.project.typed / 'rejects/s.parquet'])}"
        ).fetchall()
