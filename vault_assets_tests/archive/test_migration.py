"""A vault that the first release made opens with all that it had loaded."""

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
from vault_assets_tests.harness import REPOSITORY, Sandbox, need
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.runs.test_faults import in_a_process

FORMAT_1 = "61c576b"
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


def take_in_until(inbox, last_step):
    numbers, replace = count(1), os.replace

    def rename(draft, path):
        if next(numbers) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(draft, path)

    with patch("os.replace", rename):
        inbox.take()


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_migration(tmp_path):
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
    packed = subprocess.run(["git", "archive", FORMAT_1], cwd=REPOSITORY, capture_output=True)
    need(packed.returncode == 0, "the git history")
    with tarfile.open(fileobj=BytesIO(packed.stdout)) as released:
        released.extractall(tmp_path / "released")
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
