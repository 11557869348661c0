"""A vault is an ordinary dbt project. Its folder, files, headers, values and descriptions are awkward here."""

import json
import shutil
from datetime import date

import pytest

from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

TEXT = 'it\'s "{{ 1/0 }}" {% raw %} {# -- ; drop table hub_order; %s \\ [red]* \x1b[2J'
HEADER = TEXT.replace("\x1b", "")
MODEL = {
    "sources": {
        "on": {
            "description": TEXT,
            "kind": "changes",
            "key": ["order"],
            "columns": {"order": "text", "no": {"type": "text", "header": HEADER, "description": TEXT}, "op": "text"},
            "deleted_when": {"column": "op", "values": [TEXT]},
            "hubs": {"order": ["order", {"constant": TEXT}]},
            "freshness": {"warn_after": "26 hours"},
        },
        "quiet": {"kind": "events", "key": ["id"], "columns": {"id": "text"}},
    },
    "hubs": {"order": {"key": ["select", "from"], "description": TEXT}},
    "satellites": {"no": {"parent": "order", "source": "on", "columns": ["no"]}},
    "snapshots": {"at": {"at": ["2026-02-01"]}},
    "pits": {"order": {"parent": "order", "snapshots": "at", "satellites": ["no"], "pit_type": TEXT}},
}


def as_csv(*rows):
    return "".join(",".join('"{}"'.format(cell.replace('"', '""')) for cell in row) + "\n" for row in rows).encode()


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder / "Jo's [vault]*", json.dumps(MODEL))
    vault.drop(
        "on/2026-01-01 '; {{ x }} [a]*?.csv", as_csv(["order", HEADER, "op"], [TEXT, TEXT, ""], ["gone", "", ""])
    )
    vault.drop("on/2026-01-02.csv", as_csv(["order", HEADER, "op"], ["gone", "", TEXT]))
    vault.drop("quiet/2026-01-01.csv", "id\n1\n")
    vault.run()
    return vault


def dbt(vault, *arguments):
    done = vault.command("dbt", *arguments, cwd=vault.root)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_text_stays_text(vault):
    assert vault.rows('select "select", "from", no_no from pit_order_wide') == [(TEXT, TEXT, TEXT)]
    assert vault.column("select distinct pit_type from pit_order") == [TEXT]
    assert vault.value("select min(file) from deliveries") == "2026-01-01 '; {{ x }} [a]*?.csv"
    described = {spec.key.path[-1]: spec.description for spec in vault.definitions().resolve_all_asset_specs()}
    assert described["on"] == described["hub_order"] == TEXT
    history = vault.command("vault", "history", "order", TEXT, TEXT).stdout
    assert "[red]" in history and "\x1b" not in history


def test_build_and_docs(vault):
    before = vault.tables()
    (vault.project.data / "warehouse.duckdb").unlink()
    assert "ERROR=0 SKIP=0" in dbt(vault, "build")
    dbt(vault, "run", "--full-refresh")
    dbt(vault, "docs", "generate")
    assert vault.tables() == before
    assert "model.vault.pit_order" in json.loads((vault.root / "target/catalog.json").read_text())["nodes"]


def test_source_freshness_selects_the_fresher_sources_descendants(vault):
    assert dbt(vault, "source", "freshness").count("PASS freshness") == 2
    state = shutil.copytree(vault.root / "target", vault.root / "before")
    vault.drop("on/2026-01-03.csv", as_csv(["order", HEADER, "op"], ["new", "x", ""]))
    vault.run(["source/on", "source/quiet"])
    dbt(vault, "source", "freshness")
    built = dbt(vault, "build", "--select", "source_status:fresher+", "--state", state)
    assert ("pit_order" in built, "stg_quiet" in built) == (True, False)
    assert vault.value("select count(*) from pit_order_wide") == 2


def test_in_a_new_clone_that_has_no_data_folder(tmp_path):
    vault = Sandbox(tmp_path, example=True)
    vault.project.data.rmdir()
    vault.command("vault", "generate")
    dbt(vault, "run", "--select", "snap_daily")
    assert vault.value("select min(snapshot_date) from snap_daily") == date(2026, 1, 5)
