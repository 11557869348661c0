"""A daily CSV snapshot in which 1% of the rows change, from the file to the satellite."""

import os

import duckdb

from vault_assets_tests.benchmarks.measuring import assert_same_rows, report, timed_load, timed_run, typical
from vault_assets_tests.benchmarks.pit import date_of
from vault_assets_tests.harness import Sandbox

MODEL = """
sources:
  people:
    kind: snapshot
    key: [id]
    columns: {id: integer, name: text, email: text, born: date, credit: "decimal(12,2)"}
    hubs: {person: [id]}
hubs: {person: {key: [id]}}
satellites:
  person: {parent: person, source: people, columns: all}
"""
PATH = ("source/people", "stg_people_changes", "sat_person")


class Workload:
    def __init__(self, folder, size):
        self.vault, self.size, self.day, self.file = Sandbox(folder, MODEL), size, 0, None

    def deliver(self):
        """Each row's credit rises once in a hundred days."""
        self.day += 1
        self.file = self.vault.drop(f"people/{date_of(self.day)}.csv", b"")
        duckdb.sql(f"""
            select id, 'Name ' || hash(id) % 10000000 as name, 'user' || id || '@example.com' as email,
                date '1950-01-01' + (hash(id, 1) % 20000)::integer as born,
                (hash(id, 2) % 1000000 / 100 + (hash(id, 3) % 100 + {self.day}) // 100)::decimal(12, 2) as credit
            from range({self.size.rows}) as keys (id)""").to_csv(str(self.file))
        os.utime(self.file, (0, 0))

    def load_until(self, last):
        """A few at a time, so that the landing folder stays small."""
        while self.day < last:
            for _ in range(min(20, last - self.day)):
                self.deliver()
            timed_run(self.vault)
            for path in self.file.parent.iterdir():
                path.unlink()

    def next_days(self):
        timing = typical(self.deliver() or timed_run(self.vault, own=PATH) for _ in range(self.size.repeats))
        project = self.vault.project
        self.plain = timed_load(project, f"create or replace table plain as from '{self.file}'", self.size.repeats)
        current = "(from sat_person_history join hub_person using (hk_person) where is_current and id is not null)"
        assert_same_rows(project, "id::bigint, name, email, born, credit::decimal(12, 2)", "plain", current)
        return timing


def core(folder, size):
    workload = Workload(folder, size)
    workload.load_until(1)
    return {"A CSV snapshot, file to satellite": workload.next_days()}


def compare(folder, size):
    workload = Workload(folder, size)
    workload.load_until(1)
    early = workload.next_days()
    report("A CSV snapshot, file to satellite", early, "DuckDB's plain load", workload.plain, at_most=3)
    workload.load_until(size.days - 1)
    report(f"The same on day {size.days}", workload.next_days(), "day 2", early.own, at_most=1.5)
