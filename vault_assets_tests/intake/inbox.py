"""One source, taken in without dbt: quick enough to give each case a vault of its own."""

from datetime import UTC, datetime

import duckdb

from vault_assets.intake.intake import Intake
from vault_assets.intake.scratch import parquet, scratch_db
from vault_assets.model.load import load_vault
from vault_assets_tests.harness import Sandbox


class Inbox:
    def __init__(self, folder, columns="id: text, value: text", kind="snapshot", key="id", settings=""):
        model = f"sources:\n  s: {{kind: {kind}, key: [{key}], columns: {{{columns}}}, {settings}}}\n"
        self.vault = Sandbox(folder, model)
        self.project = self.vault.project

    @property
    def intake(self):
        model = load_vault(self.project.model_file)
        return Intake(self.project, model, model.sources["s"])

    def drop(self, name, content, **options):
        return self.vault.drop(f"s/{name}", content.encode() if isinstance(content, str) else content, **options)

    def take(self, files=None, thorough=True):
        for name, content in (files or {}).items():
            self.drop(name, content)
        with scratch_db() as scratch:
            self.outcome = self.intake.take_in(scratch, print, thorough=thorough)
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
        if source.kind == "snapshot":  # they come as differences
            times = {f"timestamp '{file.delivered_at:%F %T.%f}'" for file in self.details.files if file.delivery}
            rows = f"""(
                select published.* replace (_time as _delivered_at)
                from {rows} as published join (select unnest([{", ".join(times)}]) as _time) on _ldts <= _time
                qualify row_number() over (partition by _time, "{source.key_column}" order by _ldts desc) = 1
            ) where not _is_deleted"""
        return duckdb.sql(f"select {columns} from {rows} order by _delivered_at, _part, _row").fetchall()

    def rejects(self):
        return duckdb.sql(
            f"select line, reason, text from {parquet([self.project.typed / 'rejects/s.parquet'])}"
        ).fetchall()
