"""The example vault moves from DuckDB to Trino, with its landing folder, archive and typed files on S3."""

import json
import os
import shutil
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from vault_assets import read_table
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.runs.statements import before_each_write
from vault_assets_tests.servers import ask_trino, wait_for_workers, wait_until

pytestmark = pytest.mark.cluster

MARTS = ("sales_by_city",)


@pytest.fixture(scope="module")
def vault(folder):
    vault, bucket = Sandbox(folder, example=True, spread=True), uuid.uuid4().hex
    vault.edit("start: 2026-01-05", "start: 2026-01-05\n    end: 2026-02-02")
    vault.s3 = fsspec.filesystem("s3")
    vault.s3.mkdir(bucket)
    vault.s3.put(str(vault.root / "landing"), f"{bucket}/landing", recursive=True)
    shutil.rmtree(vault.root / "landing")
    time.sleep(3)
    vault.environment |= {f"VAULT_{part.upper()}_URL": f"s3://{bucket}/{part}" for part in ("landing", "archive")}

    vault.environment["DBT_TARGET"] = "duckdb"
    vault.run()
    vault.on_duckdb = vault.tables(*MARTS)
    vault.s3.rm(f"{bucket}/landing", recursive=True)
    shutil.rmtree(vault.project.data)

    vault.environment |= {"DBT_TARGET": "trino", "VAULT_TYPED_URL": f"s3://{bucket}/typed"}
    vault.decide("take_over")
    vault.outcome = vault.run(checks=True)
    return vault


def files(vault, table):
    return dict(vault.rows(f'select file_path, record_count from "{table}$files"'))


def test_one_run_from_the_archive_gives_the_same_rows_and_keys(vault):
    assert vault.tables(*MARTS) == vault.on_duckdb
    assert all(vault.on_duckdb.values())
    assert vault.outcome.failed_checks == set()


def test_the_commands_work(vault):
    status = json.loads(vault.command("vault", "status", "--json").stdout)
    assert (status["needs_attention"], status["sources"][0]["files"]) == (False, ["2026-01-26.csv"])
    assert "every table is up to date" in vault.command("vault", "plan").stdout
    assert "city 'York' -> 'Whitby'" in vault.command("vault", "history", "customer", "C002").stdout
    with vault.active():
        assert len(read_table("stg_customers_current", "2026-01-12", vault.root)) == 5
    freshness = vault.command("dbt", "source", "freshness", cwd=vault.root)
    assert freshness.stdout.count("PASS freshness") == 3, freshness.stdout


def test_a_cluster_that_is_down_is_a_message(vault):
    done = vault.command(
        "vault", "plan", env=os.environ | vault.environment | {"TRINO_HOST": "127.0.0.1", "TRINO_PORT": "1"}
    )
    assert (done.returncode, done.stderr.startswith("Trino"), "Traceback" in done.stderr) == (2, True, False), (
        done.stderr
    )


def test_a_new_snapshot_writes_only_its_own_files_and_the_clean_up_merges_them(vault):
    before = files(vault, "pit_customer")
    vault.edit("end: 2026-02-02", "end: 2026-02-03")
    added = vault.run(["snap_daily", "pit_customer"]).metadata["pit_customer"]["rows_added"]
    after, rows = files(vault, "pit_customer"), vault.tables()["pit_customer"]
    assert before.items() < after.items()
    assert added == sum(after.values()) - sum(before.values()) == vault.value("select count(*) from hub_customer")

    job = vault.definitions().resolve_schedule_def("daily_clean_up").job
    with vault.active():
        job.execute_in_process({"ops": {"clean_up_tables": {"config": {"keep_days": 0}}}})
    assert (len(files(vault, "pit_customer")), vault.value('select count(*) from "pit_customer$snapshots"')) == (2, 1)
    assert vault.tables()["pit_customer"] == rows


def test_a_worker_lost_in_mid_query(vault):
    """The worker is frozen before the MERGE, so that it dies while that is surely under way. This test comes last."""
    worker, selection = int(os.environ["TEST_TRINO_WORKER_PID"]), ["source/customers", "stg_customers_changes"]
    vault.decide("withdraw", "customers/2026-01-12.csv")

    def kill_during_the_merge():
        running = "select 1 from system.runtime.queries where state = 'RUNNING' and query like '%merge' || ' into%'"
        try:
            wait_until(lambda: ask_trino(running), 60, "the merge")
        finally:
            os.kill(worker, signal.SIGKILL)

    with ThreadPoolExecutor() as pool:
        kills = []

        def freeze(_, verb):
            if verb == "merge":
                os.kill(worker, signal.SIGSTOP)
                kills.append(pool.submit(kill_during_the_merge))

        with before_each_write(freeze):
            error = vault.run(selection, succeeds=False).error
    assert [kill.result() for kill in kills] == [None]
    assert "stg_customers_changes failed" in error and "worker" in error

    wait_for_workers(1)
    vault.run("stg_customers_changes*")
    vault.run(["bridge_order_customer", "pit_order"])
    on_trino = vault.tables()
    vault.environment["DBT_TARGET"] = "duckdb"
    vault.run()
    assert vault.tables() == on_trino
    assert on_trino["sat_customer_credit"] != vault.on_duckdb["sat_customer_credit"]
