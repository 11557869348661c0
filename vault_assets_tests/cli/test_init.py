"""`vault init`: in a dbt project that exists, and from a package installed outside the checkout."""

import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from vault_assets_tests.harness import BIN, REPOSITORY, Sandbox, need

THEIRS = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodel-paths: [sql]\nmodels: {shop: {+materialized: table}}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb, schema: Core, threads: 4}}}",
    ".gitignore": "target/\n",
    "sql/theirs.sql": "select count(*) as n from {{ ref('stg_a_current') }}",
}


def test_an_existing_dbt_project_keeps_its_files(tmp_path, monkeypatch):
    monkeypatch.delenv("DBT_TARGET")
    for name, content in THEIRS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    vault = Sandbox(tmp_path, "sources: {a: {kind: events, key: [id], columns: {id: text}}}")
    vault.drop("a/2026-01-01.csv", "id\n1\n2\n")
    vault.run()
    assert vault.value("select n from core.theirs") == 2
    assert vault.run().written == set()
    assert {name: (tmp_path / name).read_text() for name in THEIRS} == THEIRS
    assert "lacks nothing" in vault.command("vault", "init").stdout
    assert (tmp_path / "landing/.gitignore").exists()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("CI"), reason="pip fetches the build backend; runs with CI set")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, origin):
    """The dependencies are this environment's. The package itself comes first on the path."""
    need(shutil.which("git") and (REPOSITORY / ".git").exists(), "a git checkout")
    site, package = tmp_path / "site-packages", f"git+file://{REPOSITORY}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY)
        [package] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
    installed = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    shipped = {path.name for path in (site / "vault_assets/example").iterdir()}
    assert shipped == {"dbt_project.yml", "profiles.yml", "vault.yml", "landing", "macros", "models", "tests"}
    assert not (site / "vault_assets/example/models/vault").exists()

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import vault_assets; print(vault_assets.__file__)", **options)
    run(site / "bin/vault", "init", "shop", **options)
    run(
        BIN / "dagster",
        "asset",
        "materialize",
        "-m",
        "vault_assets",
        "--select",
        "*",
        **options | {"cwd": tmp_path / "shop"},
    )
    with duckdb.connect(tmp_path / "shop/dbt_project/data/warehouse.duckdb") as db:
        assert db.execute("select count(distinct customer_id) from dim_customer").fetchall() == [(6,)]
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == installed
