"""The Willibald data, which lies beside the checkout and is no part of it."""

from vault_assets_tests.harness import REPOSITORY, need

LANDING = REPOSITORY.parent / "shared" / "willibald" / "landing"
DATES = ("2022-03-14", "2022-03-21", "2022-03-28")


def deliver(vault, *dates, sources="*"):
    need(LANDING.is_dir(), "the Willibald data in ../shared/willibald")
    for date in dates:
        for path in LANDING.glob(f"{sources}/{date}.csv"):
            vault.drop(path.relative_to(LANDING), path.read_bytes())
