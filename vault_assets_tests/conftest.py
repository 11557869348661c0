import gc
import os
import shutil

import pytest

from vault_assets import GC_THRESHOLD
from vault_assets_tests.servers import as_variables, postgres

LONGEST = ("test_property", "test_manual", "test_screens", "test_debezium", "test_faults", "test_willibald")
"""These start first, so that none is left to run alone at the end."""


def pytest_addoption(parser):
    parser.addoption(
        "--engine", choices=["duckdb", "postgres", "trino"], default="duckdb", help="trino needs .ci/trino's cluster"
    )


def pytest_configure(config):
    gc.set_threshold(GC_THRESHOLD)
    config.addinivalue_line("markers", "conformance: holds on every engine")
    config.addinivalue_line("markers", "cluster: needs the Trino cluster")
    config.addinivalue_line("markers", "postgres: needs --engine=postgres")
    config.addinivalue_line("markers", "slow: runs dbt many times, or starts servers; run with -m slow")
    for name in ("DBT_PROJECT_DIR", "DBT_PROFILES_DIR", "DAGSTER_HOME", "VAULT_LANDING_URL", "VAULT_ARCHIVE_URL"):
        os.environ.pop(name, None)
    os.environ["DBT_TARGET"] = config.getoption("--engine")
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if config.getoption("--engine") == "trino":
            return item.get_closest_marker("conformance") or item.get_closest_marker("cluster")
        if config.getoption("--engine") == "postgres":
            return item.get_closest_marker("conformance") or item.get_closest_marker("postgres")
        return not (item.get_closest_marker("cluster") or item.get_closest_marker("postgres"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = sorted(filter(applies, items), key=lambda item: item.path.stem not in LONGEST)


@pytest.fixture(scope="session", autouse=True)
def warehouse_server(request):
    if request.config.getoption("--engine") != "postgres":
        yield
        return
    with postgres() as url:
        os.environ.update(as_variables(url))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One folder for a module whose cases share a vault: a dbt start costs seconds."""
    return tmp_path_factory.mktemp("vault")


@pytest.fixture
def same_state(tmp_path_factory):
    """Lets a test change a module's vault, and puts the vault back afterwards."""
    saved = {}

    def lend(vault):
        saved[vault.folder] = shutil.copytree(vault.folder, tmp_path_factory.mktemp("saved") / "vault")
        return vault

    yield lend
    for folder, copy in saved.items():
        shutil.rmtree(folder)
        copy.rename(folder)


@pytest.fixture
def vault(loaded, same_state):
    """The module's `loaded` vault, for one test."""
    return same_state(loaded)
