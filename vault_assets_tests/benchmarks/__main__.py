"""Run the real product beside the baselines on seeded data, check that the results are equal, and print the ratios."""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from vault_assets_tests.benchmarks import delivery, pit, small_runs
from vault_assets_tests.benchmarks.measuring import Size, report, report_header

SIZES = {
    "tiny": Size(keys=500, days=6, later_days=12, rows=2000, waiting=8, sources=3, files=4, repeats=1),
    "usual": Size(
        keys=100_000, days=60, later_days=365, rows=2_000_000, waiting=365, sources=100, files=100, repeats=3
    ),
}


def ten_times(folder, size):
    os.environ["VAULT_MEMORY_LIMIT"] = "4GB"
    measured = []
    for factor in (1, 10):
        scaled = replace(
            size, keys=size.keys * factor, rows=size.rows * factor, repeats=size.repeats if factor == 1 else 1
        )
        measured.append(pit.core(folder / f"pit-{factor}", scaled) | delivery.core(folder / f"csv-{factor}", scaled))
    del os.environ["VAULT_MEMORY_LIMIT"]
    for work, small in measured[0].items():
        report(f"{work}, ten times the size", measured[1][work], "the usual size", small.own, at_most=12)


PARTS = {
    "pit": pit.compare,
    "delivery": delivery.compare,
    "waiting": small_runs.waiting,
    "small": small_runs.one_fresh_source,
    "drop": small_runs.drop_to_pit,
    "scale": ten_times,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m vault_assets_tests.benchmarks", description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="usual")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    report_header()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), SIZES[arguments.size])


if __name__ == "__main__":
    main()
