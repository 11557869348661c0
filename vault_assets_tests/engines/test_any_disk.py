"""The sensor and each run start in a fresh copy of the project, with the landing folder and the archive on S3."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from unittest.mock import patch

import fsspec
import pytest

from vault_assets.archive.store import Archive
from vault_assets.intake.sources import folder as landing
from vault_assets.project.sharing import Sharing
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.servers import as_variables, postgres

pytestmark = pytest.mark.cluster

MODEL = """
sources:
  people: {kind: snapshot, key: [id], columns: {id: text, n: integer}, hubs: {person: [id]}}
  visits: {kind: events, key: [id], columns: {id: integer, n: integer}}
hubs: {person: {key: [id]}}
"""


class Deployment:
    def __init__(self, folder, environment):
        self.original, self.numbers = Sandbox(folder / "original", MODEL), count()
        self.s3, self.bucket = fsspec.filesystem("s3"), uuid.uuid4().hex
        self.s3.mkdir(self.bucket)
        urls = {f"VAULT_{part.upper()}_URL": f"s3://{self.bucket}/{part}" for part in ("landing", "archive", "typed")}
        self.original.environment |= urls | environment
        self.instance = Ticker(self.original).instance

    def disk(self):
        return self.original.clone(self.original.folder.with_name(f"disk {next(self.numbers)}"))

    def drop(self, name, content):
        self.s3.pipe(f"{self.bucket}/landing/{name}", content.encode())

    def ticker(self):
        ticker = Ticker(self.disk())
        ticker.instance = self.instance
        return ticker

    def load(self, succeeds=True):
        """A tick on one disk, and its run on another. Returns the files that the run has read from the archive."""
        request, ticker = self.ticker().tick(), self.ticker()
        ticker.job = ticker.definitions.resolve_job_def("load_vault")
        with patch.object(Archive, "segments", autospec=True, side_effect=Archive.segments) as reads:
            ticker.launch(request, succeeds)
        with ticker.vault.active():
            copies = ((call.args[0].ledger(), call.args[1]) for call in reads.call_args_list)
            return {entry.file for ledger, copy in copies for entry in ledger.entries if entry.stored == copy}


@pytest.fixture(scope="module", params=["postgres", "trino"])
def deployment(request, tmp_path_factory):
    with ExitStack() as stack:
        stack.enter_context(patch.object(landing, "SETTLE_SECONDS", -2))
        environment = {"DBT_TARGET": request.param}
        if request.param == "postgres":
            environment |= as_variables(stack.enter_context(postgres())) | {"VAULT_SCHEMA": "vault"}
        deployment = Deployment(tmp_path_factory.mktemp("disks"), environment)
        for day in (1, 2, 3):
            deployment.drop(f"people/2026-01-0{day}.csv", f"id,n\nada,{day}\nben,1\ncy,{'bad' if day == 1 else 1}\n")
            deployment.drop(f"visits/2026-01-0{day}.csv", f"id,n\n{day}1,1\n{day}2,1\n")
        deployment.load()
        yield deployment


def test_the_sensor_settles_and_a_run_reads_only_what_it_needs(deployment):
    assert deployment.ticker().tick() is None
    deployment.drop("people/2026-01-04.csv", "id,n\nada,4\nben,1\ncy,1\n")
    deployment.drop("visits/2026-01-04.csv", "id,n\n41,1\n")
    assert deployment.load() == {"2026-01-03.csv", "2026-01-04.csv"}
    assert deployment.ticker().tick() is None
    vault = deployment.original
    assert vault.column("select n from stg_people_changes where id = 'ada' order by ldts") == [1, 2, 3, 4]
    assert vault.value("select count(*) from stg_visits_current") == 7
    assert vault.value("select count(*) from rejects") == 1


def test_any_disk_may_decide_and_erase(deployment):
    deployment.disk().decide("withdraw", "people/2026-01-02.csv")
    deployment.disk().erase("person", ["cy"])
    deployment.load()
    assert deployment.ticker().tick() is None
    assert deployment.original.column("select distinct id from stg_people_changes order by id") == ["ada", "ben"]
    assert deployment.original.value("select count(*) from rejects") == 0
    assert deployment.disk().command("vault", "status").returncode == 0


def test_two_disks_wait_for_each_other(deployment):
    first, second, said = deployment.disk(), deployment.disk(), []

    def take_turn():
        with Sharing(second.project).locked(said.append):
            return time.monotonic()

    with first.active(), ThreadPoolExecutor() as pool:
        with Sharing(first.project).locked(print):
            turn, ticker = pool.submit(take_turn), deployment.ticker()
            assert ticker.tick() is None
            assert "A run is at work" in ticker.said
            released = time.monotonic()
        assert turn.result() > released
    assert said == ["Waiting for another run of this vault to finish."]


def test_a_vault_with_another_warehouse_does_not_write_the_archive(deployment):
    other = deployment.disk()
    other.environment = other.environment | {"DBT_TARGET": "duckdb"}
    assert "Another vault writes" in other.command("vault", "withdraw", "people/2026-01-01.csv").stderr
