"""A vault in a folder, used as a user would: write the model, drop files, materialise, query."""

import copy
import hashlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import pytest

from vault_assets import build_definitions
from vault_assets.codegen.scaffold import scaffold
from vault_assets.engines import ask_dbt_for_target, engine_for
from vault_assets.erasure.command import Eraser
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.model.tables import Catalogue
from vault_assets.runs.decisions import Decisions

REPOSITORY = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
GHOST = uuid.UUID(int=0)
BEGINNING = datetime(1900, 1, 1)
END = datetime(9999, 12, 31)
ONE_PARTITION = """\
      session_properties:
        {max_hash_partition_count: 1, min_hash_partition_count: 1, min_hash_partition_count_for_write: 1}
"""
"""On tiny tables Trino's time goes to its tasks. With this, one worker or the other takes a whole join or window."""


def md5(text):
    return uuid.UUID(hashlib.md5(text.encode()).hexdigest())


def day(number, *time_of_day):
    """A time in January 2026."""
    return datetime(2026, 1, number, *time_of_day)


def end_of(number):
    return day(number, 23, 59, 59, 999999)


def need(is_there, what):
    """Skip on a user's machine; fail in CI."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def on_trino():
    return os.environ.get("DBT_TARGET") == "trino"


def on_postgres():
    return os.environ.get("DBT_TARGET") == "postgres"


def many_sources(count):
    """A model with six tables for each source."""
    source = {"kind": "changes", "key": ["id"], "columns": {"id": "text", "v": "text"}}
    return json.dumps(
        {
            "sources": {f"s{n}": source | {"hubs": {f"h{n}": ["id"]}} for n in range(count)},
            "hubs": {f"h{n}": {"key": ["id"]} for n in range(count)},
            "satellites": {f"s{n}": {"parent": f"h{n}", "source": f"s{n}", "columns": ["v"]} for n in range(count)},
        }
    )


class Sandbox:
    def __init__(self, folder, model=None, example=False, spread=False):
        self.folder = folder
        self.project, _ = scaffold(folder, empty=not example)
        self.root = self.project.root
        self.environment = {}
        if on_postgres():
            self.environment = {"VAULT_SCHEMA": f"test_{uuid.uuid4().hex[:12]}"}
        if on_trino():
            schema = f"test_{uuid.uuid4().hex[:12]}"
            self.environment = {"TRINO_SCHEMA": schema, "VAULT_TYPED_URL": f"{os.environ['TEST_TYPED_ROOT']}/{schema}"}
            if not spread:
                self.write("profiles.yml", (self.root / "profiles.yml").read_text() + ONE_PARTITION)
        if model:
            self.model(model)

    @property
    def schema(self):
        return self.environment.get("VAULT_SCHEMA") or self.environment.get("TRINO_SCHEMA") or "main"

    def active(self):
        return patch.dict(os.environ, self.environment)

    def model(self, text):
        self.write("vault.yml", text)

    def edit(self, old, new):
        text = self.project.model_file.read_text()
        assert old in text
        self.project.model_file.write_text(text.replace(old, new))

    def write(self, path, content):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def drop(self, path, content, modified=None):
        """A landed file, old enough to count as no longer growing."""
        path = self.write(f"landing/{path}", content)
        os.utime(path, (modified or time.time() - 60,) * 2)
        return path

    def definitions(self, **options):
        with self.active():
            return build_definitions(self.root, **options)

    def clone(self, folder):
        """A copy of the project on an empty disk: its code, and no data."""
        other = copy.copy(self)
        ignored = shutil.ignore_patterns("data", "target", "logs", "landing", "vault")
        other.folder = shutil.copytree(self.folder, folder, ignore=ignored)
        other.project = Project.find(folder)
        other.root = other.project.root
        return other

    def run(self, selection="*", checks=False, succeeds=True, instance=None, **config):
        definitions = self.definitions()
        chosen = dg.AssetSelection.from_coercible(selection)
        with self.active():
            result = dg.materialize(
                definitions.assets,
                selection=chosen if checks else chosen.without_checks(),
                run_config={
                    "ops": {"vault": {"config": config}},
                    "loggers": {"console": {"config": {"log_level": "INFO"}}},
                },
                raise_on_error=False,
                instance=instance,
            )
        outcome = Outcome(result)
        assert succeeds in (result.success, None), outcome.error
        return outcome

    def command(self, program, *arguments, **options):
        """A real process, started in the folder that holds dbt_project/."""
        options = {"cwd": self.folder, "env": os.environ | self.environment, "text": True, "timeout": 600} | options
        return subprocess.run([BIN / program, *arguments], capture_output=True, **options)

    def materialise_in_background(self, selection="*", **options):
        arguments = [BIN / "dagster", "asset", "materialize", "-m", "vault_assets", "--select", selection]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(arguments, cwd=self.folder, env=os.environ | self.environment, **output | options)

    def decide(self, action, *arguments, **options):
        with self.active():
            return getattr(Decisions(self.project, load_vault(self.project.model_file), print), action)(
                *arguments, **options
            )

    def erase(self, hub, *keys):
        with self.active():
            model = load_vault(self.project.model_file)
            return Eraser(self.project, model, model.hubs[hub], keys, print).run(is_confirmed=True, waiting=print)

    def forget_all_but_the_archive(self):
        for path in (self.root / "landing", *self.project.data.iterdir()):
            if path.name != "archive":
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    @contextmanager
    def connection(self):
        with self.active(), engine_for(self.project, ask_dbt_for_target(self.project)).connect(print) as connection:
            yield connection

    def rows(self, sql):
        with self.connection() as connection:
            return connection.rows(sql)

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def value(self, sql):
        [[value]] = self.rows(sql)
        return value

    def tables(self, *marts):
        """Every table and view of the model but the audit tables, as bags of rows."""
        names = [table.name for table in Catalogue(load_vault(self.project.model_file)) if table.layer != "audit"]
        with self.connection() as connection:
            return {name: Counter(connection.rows(f"select * from {name}")) for name in (*names, *marts)}


class Outcome:
    def __init__(self, result):
        failures = [event.event_specific_data.error for event in result.all_events if event.is_step_failure]
        self.error = "".join(
            error.to_string().partition("Stack Trace")[0] + str(error.cause or "") for error in failures
        )
        self.metadata = {
            event.asset_key.to_user_string(): {
                key: value.value for key, value in event.materialization.metadata.items()
            }
            for event in result.get_asset_materialization_events()
        }
        self.materialised = [event.asset_key.to_user_string() for event in result.get_asset_materialization_events()]
        self.checks = {
            f"{check.asset_key.to_user_string()}:{check.check_name}": check
            for check in result.get_asset_check_evaluations()
        }

    @property
    def failed_checks(self):
        return {name for name, check in self.checks.items() if not check.passed}

    @property
    def written(self):
        """The vault tables in which a row was added, changed or deleted."""
        counts = ("rows_added", "rows_changed", "rows_deleted", "rebuilt")
        tables = {name: data for name, data in self.metadata.items() if "rebuilt" in data}
        return {name for name, data in tables.items() if any(data[count] for count in counts)}
