"""The other commands and a dimension, on shuffled snapshots of nine columns, small and at ten times the size."""

import sys

from vault_assets_tests.benchmarks.measuring import report, timed_command, timed_run
from vault_assets_tests.benchmarks.snapshot import Snapshots
from vault_assets_tests.harness import BIN

COMMANDS = {
    "`vault suggest`": [BIN / "vault", "suggest"],
    "`vault plan`": [BIN / "vault", "plan"],
    "`vault status`": [BIN / "vault", "status"],
    "`vault history`": [BIN / "vault", "history", "thing", "7"],
    "`read_table`": [sys.executable, "-c", "import vault_assets; vault_assets.read_table('dim_thing', '2026-01-02')"],
    "`vault replay`": [BIN / "vault", "replay", "--known-at", "2100-01-01", "--into", "past.duckdb"],
    "`vault erase`": [BIN / "vault", "erase", "thing", "7", "--yes"],
}


def measure(folder, rows):
    data = Snapshots(
        folder, rows, width=9, is_shuffled=True, dimensions={"thing": {"parent": "thing", "satellites": "thing"}}
    )
    for _ in range(3):
        data.deliver()
        more = timed_run(data.vault, own=["dim_thing"])
    anew = timed_run(data.vault, "dim_thing", ["dim_thing"], full_refresh=True)
    timings = {name: timed_command(folder, *command) for name, command in COMMANDS.items()}
    return timings | {"The run after an erasure": timed_run(data.vault)}, more, anew


def compare(folder, size):
    small, _, _ = measure(folder / "small", size.keys)
    large, more, anew = measure(folder / "large", 10 * size.keys)
    for name, timing in large.items():
        report(f"{name}, three snapshots of {10 * size.keys:,} rows", timing, "a tenth of the rows", small[name].own)
    report("A dimension's model, one more day with 1% changed", more, "building it anew", anew.own, faster=5)
