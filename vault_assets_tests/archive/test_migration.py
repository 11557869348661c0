"""A vault that an earlier release made opens with all that it had loaded."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from io import BytesIO
from itertools import count
from unittest.mock import patch

import pytest

from vault_assets_tests.archive.test_archive import SPECIMENS
from vault_assets_tests.erasure.test_rows import inbox_of_people
from vault_assets_tests.harness import REPOSITORY, Sandbox, need
from vault_assets_tests.intake.events import event, lines, row
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.runs.test_faults import in_a_process

FORMAT_1, FORMAT_2 = "61c576b", "148ded2"
MODEL = """
sources:
  a: {kind: snapshot, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
  b: {kind: changes, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
hubs: {thing: {key: [id]}}
satellites: {a: {parent: thing, source: a, columns: [v]}}
snapshots: {daily: {every: day, start: 2026-01-01, end: 2026-01-09}}
pits: {thing: {parent: thing, snapshots: daily, satellites: [a]}}
"""


def rows(ids, value="x"):
    return "id,v\n" + "".join(f"{id},{value}\n" for id in ids)


def check_out(commit, folder):
    packed = subprocess.run(["git", "archive", commit], cwd=REPOSITORY, capture_output=True)
    need(packed.returncode == 0, "the git history")
    with tarfile.open(fileobj=BytesIO(packed.stdout)) as released:
        released.extractall(folder)
    return folder


def take_in_until(inbox, last_step):
    numbers, replace = count(1), os.replace

    def rename(draft, path):
        if next(numbers) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(draft, path)

    with patch("os.replace", rename):
        inbox.take()


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_migration_from_format_2(tmp_path):
    for step in count(1):
        inbox = inbox_of_people(tmp_path / str(step))
        shutil.copytree(SPECIMENS / "format-2", inbox.project.data / "archive")
        code = in_a_process(take_in_until, inbox, step)
        assert [status for _, status in inbox.take().statuses] == ["loaded", "loaded", "loaded", "held"]
        assert inbox.take({"2026-01-05.csv": "id,value\nerased,again\n1,c\n"}).current() == [("1", "c")]
        if code == 0:
            break
    assert step > 4


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_migration_from_format_1(tmp_path):
    for step in count(1):
        inbox = Inbox(tmp_path / str(step))
        shutil.copytree(SPECIMENS / "format-1", inbox.project.data / "archive")
        code = in_a_process(take_in_until, inbox, step)
        assert [status for _, status in inbox.take().statuses] == [
            "replaced",
            "withdrawn",
            "loaded",
            "loaded",
            "loaded",
        ]
        if code == 0:
            break
    assert step > 8


@pytest.mark.slow
@pytest.mark.parametrize("has_cache", [True, False])
def test_a_whole_vault_of_the_first_release(tmp_path, has_cache):
    """That release loaded each of these files, and this one would hold three of them."""
    check_out(FORMAT_1, tmp_path / "released")
    vault = Sandbox(tmp_path / "shop", MODEL)
    shutil.copy(tmp_path / "released/dbt_project/profiles.yml", vault.root)
    files = {
        "a/2026-01-01.csv": rows(range(30)),
        "a/2026-01-02.csv": rows(range(50, 80)),
        "b/2026-01-05.csv": rows([1]),
    }
    files |= {
        "a/2026-01-03/x.csv": rows(range(50, 80), "y"),
        "a/2026-01-03/y.csv": rows([50], "y"),
        "b/full.csv": rows([1], "z"),
    }
    for name, content in files.items():
        vault.drop(name, content)
    script = """
import sys
from pathlib import Path
from vault_assets.dbt.graph import prepare
from vault_assets.dbt.run import Run
from vault_assets.model.project import Project
graph = prepare(Project(Path(sys.argv[1])))
list(Run(graph, set(graph.nodes), print, print))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, vault.root], cwd=tmp_path / "released", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    before = vault.tables()
    if not has_cache:
        shutil.rmtree(vault.project.cache)
    assert vault.run(checks=True).written <= {"deliveries", "pit_thing"}
    assert vault.tables() == before
    assert vault.column("select distinct status from deliveries") == ["loaded"]
    assert vault.command("vault", "status").returncode == 0


WITH_A_FEED = MODEL.replace(
    "hubs: {thing: {key",
    """  c: {kind: changes, feed: debezium, key: [id], columns: {id: text, value: text}, hubs: {thing: [id]}}
  d: {kind: events, key: [id, v], columns: {id: text, v: text}}
hubs: {thing: {key""",
)


@pytest.mark.slow
@pytest.mark.parametrize("has_cache", [True, False])
def test_a_whole_vault_of_the_second_release(tmp_path, has_cache):
    """It has an erasure, a withdrawal and a hold. This release would hold its equal events and its restarted log."""
    released, vault = check_out(FORMAT_2, tmp_path / "released"), Sandbox(tmp_path / "shop", WITH_A_FEED)
    shutil.copy(released / "dbt_project/profiles.yml", vault.root)
    day = 24 * 60
    for name, content in {
        "a/2026-01-01.csv": rows(range(30)),
        "a/2026-01-02.csv": rows(range(30), ""),
        "a/2026-01-03.csv": rows(range(30), "withdrawn"),
        "a/2026-01-04.csv": rows([1]),
        "b/2026-01-05.csv": rows([1, 7]),
        "c/1.jsonl": lines(event("c", 0, row("1", "old log"), lsn=900), event("c", 1, row("7", "x"), lsn=901)),
        "c/2.jsonl": lines(event("u", day, row("1", "new log"), lsn=5)),
        "d/2026-01-05.csv": rows([1, 1, 2]),
    }.items():
        vault.drop(name, content)

    def as_released(program, *arguments):
        environment = os.environ | {"PYTHONPATH": str(released)}
        return vault.command(program, *arguments, env=environment)

    materialise = ("dagster", "asset", "materialize", "-m", "vault_assets", "--select", "*")
    as_released(*materialise)
    assert as_released("vault", "withdraw", "a/2026-01-03.csv").returncode == 0
    assert as_released("vault", "erase", "thing", "7", "--yes").returncode == 0
    as_released(*materialise)
    assert json.loads((vault.project.data / "archive/a/ledger.json").read_text())["format"] == 2
    deliveries = "select source, file, status, delivered_at from deliveries order by all"
    before = vault.tables(), vault.rows(deliveries)
    assert vault.rows("select id, value from stg_c_current") == [("1", "new log")]
    if not has_cache:
        shutil.rmtree(vault.project.cache)
    assert "2026-01-04.csv is held" in vault.run(checks=True, succeeds=False).error
    assert (vault.tables(), vault.rows(deliveries)) == before
    vault.drop("b/2026-01-06.csv", rows([7, 8]))
    vault.drop("c/3.jsonl", lines(event("u", day + 1, row("1", "later"), lsn=6)))
    vault.run(succeeds=False)
    assert vault.column("select id from stg_b_current order by id") == ["1", "8"]
    assert vault.rows("select id, value from stg_c_current") == [("1", "later")]
