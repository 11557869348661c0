"""Find and read the tables where the last run put them."""

from collections.abc import Iterator
from contextlib import contextmanager

from vault_assets.engines import engine_for
from vault_assets.engines.base import Connection, Location, Log
from vault_assets.model.project import Project
from vault_assets.project.parsing import last_parsed


class Reader:
    def __init__(self, project: Project) -> None:
        parsed = last_parsed(project)
        assert parsed.target
        self.engine = engine_for(project, parsed.target)
        self.locations = {
            node.name.lower(): node.location for node in parsed.nodes if node.kind == "model" and node.location
        }
        self.present: set[Location] = set()

    @contextmanager
    def connect(self, log: Log) -> Iterator[Connection]:
        with self.engine.connect(log, read_only=True) as connection:
            self.present = {
                each
                for each in connection.tables([*self.locations.values(), self.location("")])
                if not each.schema.endswith("_log")
            }
            yield connection

    def location(self, table: str) -> Location:
        """A table that dbt does not know is looked for in the target's schema."""
        target = self.engine.target
        return self.locations.get(table.lower()) or Location(target.database, target.schema_name, table)

    def has(self, table: str) -> bool:
        return self.location(table).folded() in self.present
