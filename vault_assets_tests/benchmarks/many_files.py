"""Files of 20 rows, one for every five minutes: a backfill, and what one more costs as their number grows."""

from datetime import datetime, timedelta

from vault_assets_tests.benchmarks.measuring import Timing, report, timed_vault, typical
from vault_assets_tests.harness import Sandbox

MODEL = """
sources:
  readings:
    kind: changes
    key: [id]
    time: at
    columns: {id: integer, at: timestamp, place: text, value: "decimal(12,2)"}
    hubs: {meter: [id]}
hubs: {meter: {key: [id]}}
satellites: {meter: {parent: meter, source: readings, columns: all}}
"""


class Readings:
    def __init__(self, folder):
        self.vault, self.files = Sandbox(folder, MODEL), 0

    def load(self, count):
        for number in range(self.files, self.files + count):
            time = datetime(2024, 1, 1) + timedelta(minutes=5 * number)
            rows = (f"{(20 * number + row) % 5000},{time},place {row},{number}.5\n" for row in range(20))
            self.vault.drop(f"readings/{time:%Y-%m-%dT%H%M%S}.csv", "id,at,place,value\n" + "".join(rows))
        self.files += count
        return timed_vault(self.vault, "run")

    def upkeep(self, repeats):
        more = typical(self.load(1) for _ in range(repeats))
        assert self.vault.value("select count(*) from stg_readings_changes") == 20 * self.files
        look = typical(timed_vault(self.vault, "plan") for _ in range(repeats))
        return {"`vault run`: one more file": more, "`vault plan`": look}


def compare(folder, size):
    readings = Readings(folder)
    readings.load(size.files // 10)
    after_few = readings.upkeep(size.repeats)
    backfill = readings.load(size.files)
    each = Timing(backfill.own / size.files, backfill.megabytes)
    report(f"`vault run`: each file in a backfill of {size.files:,}", each, at_most=0.003)
    readings.load(10 * size.files - readings.files)
    for work, timing in readings.upkeep(size.repeats).items():
        few = after_few[work].own
        report(f"{work}, after {10 * size.files:,} files", timing, f"after {size.files // 10:,}", few, at_most=1.3)
