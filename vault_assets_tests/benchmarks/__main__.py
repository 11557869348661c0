"""Time whole commands on seeded data, beside what a user would pick instead, and check that the results are equal."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from vault_assets_tests.benchmarks import commands, many_files, pit, readers, small_runs, snapshot, star, warehouse
from vault_assets_tests.benchmarks.measuring import Size, report_header

SIZES = {
    "tiny": Size(keys=500, days=6, later_days=12, rows=2000, sources=4, files=20, repeats=1),
    "usual": Size(keys=100_000, days=60, later_days=365, rows=2_000_000, sources=100, files=10_000, repeats=3),
}
PARTS = {
    "warehouse": warehouse.compare,
    "large": snapshot.large,
    "snapshot": snapshot.compare,
    "star": star.compare,
    "idle": small_runs.nothing_new,
    "drop": small_runs.drop_to_pit,
    "tests": small_runs.unit_tests,
    "tables": small_runs.many_tables,
    "files": many_files.compare,
    "readers": readers.compare,
    "pit": pit.compare,
    "postgres": pit.on_postgres,
    "commands": commands.compare,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m vault_assets_tests.benchmarks", description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="usual")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, help="how often a short step is timed")
    arguments = parser.parse_args()
    size = replace(SIZES[arguments.size], repeats=arguments.repeats or SIZES[arguments.size].repeats)
    report_header()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), size)


if __name__ == "__main__":
    main()
