"""Running a vault from Dagster's screens, with no shell."""

import re

import pytest
import yaml

from vault_assets import VaultError
from vault_assets.engines.masking import masked_error
from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

MODEL = "sources:\n  s: {kind: snapshot, key: [id], columns: {id: text, name: text, n: integer}}\n"
MART = "{{ config(materialized='table') }} select id from {{ ref('stg_s_current') }}"
TESTS = "models: [{name: mart, description: Old., columns: [{name: id, data_tests: [unique]}]}]"
ROWS = "id,name,n\n" + "".join(f"k{id},Secret Name,1\n" for id in range(30))


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("models/mart.sql", MART)
    vault.write("models/mart.yml", TESTS)
    vault.drop("s/2026-01-01.csv", ROWS)
    vault.run(checks=True)
    return vault


def paste(ticker, check, action, reason, succeeds=True):
    """Launch the job that the failed check names, with the config that it gives."""
    job = f"{action}_delivery"
    config = yaml.safe_load(re.search(rf"`{job}` with:\s+```yaml(.*?)```", check.description, re.S)[1])
    config["ops"][job]["config"]["reason"] = reason
    with ticker.vault.active():
        assert ticker.definitions.resolve_job_def(job).execute_in_process(config, instance=ticker.instance).success
    return ticker.load(succeeds)


def test_the_jobs_release_a_hold_and_withdraw_a_file(vault):
    ticker = Ticker(vault)
    vault.drop("s/2026-01-02 it's.csv", "id,name,n\nk1,a,1\n")
    vault.drop("s/2026-01-03.csv", "other\n1\n")
    held = ticker.load(succeeds=False).checks["source/s:no_held_files"]
    paste(ticker, held, "accept", "a true drop", succeeds=False)
    paste(ticker, held, "withdraw", "wrong export")
    assert vault.rows("select status, reason from deliveries order by file") == [
        ("loaded", None),
        ("loaded", "a true drop"),
        ("withdrawn", "wrong export"),
    ]


def test_the_job_acknowledges_rejected_rows_and_confirms_a_change(vault):
    ticker = Ticker(vault)
    vault.drop("s/2026-01-02.csv", ROWS + "k99,a,many\n")
    rejected = ticker.load().checks["source/s:no_rejected_rows"]
    assert paste(ticker, rejected, "accept", "").failed_checks == set()
    vault.edit("kind:", "timezone: Asia/Tokyo, kind:")
    stopped = ticker.load(succeeds=False).checks["source/s:no_held_files"]
    assert paste(ticker, stopped, "accept", "").failed_checks == set()


def test_a_mended_typo_passes_after_a_reload(vault):
    ticker = Ticker(vault)
    vault.edit("snapshot", "snapshto")
    with pytest.raises(Exception, match="did you mean 'snapshot'"):
        ticker.tick()
    assert not ticker.check("deliveries", "model_is_loaded").passed
    vault.edit("snapshto", "snapshot")
    ticker.reload()
    ticker.tick()
    assert ticker.check("deliveries", "model_is_loaded").passed


def test_an_edited_description_asks_for_a_reload_and_a_new_model_is_named(vault, capfd):
    ticker = Ticker(vault)
    vault.write("models/mart.yml", TESTS.replace("Old", "New"))
    ticker.tick()
    assert "Reload the definitions" in ticker.check("deliveries", "model_is_loaded").description
    vault.write("models/second.sql", "select 1 as n")
    ticker.reload()
    ticker.load()
    assert " - Built second.\n" in capfd.readouterr().err


def test_checks_stay_passed_when_a_run_leaves_their_tables_as_they_were(vault):
    ticker = Ticker(vault)
    vault.drop("s/2026-01-02.csv", "other\n1\n")
    vault.decide("withdraw", "s/2026-01-02.csv")
    request = ticker.tick()
    outcome = ticker.launch(request)
    assert "mart" in selected(request) - set(outcome.materialised)
    assert {"mart:unique_mart_id", "deliveries:model_is_loaded"} <= outcome.checks.keys() - outcome.failed_checks


def test_a_failed_cast_shows_its_message_without_the_value(vault):
    vault.write("models/mart.sql", MART.replace("select id", "select id, cast(name as integer) as n"))
    done = vault.command("dagster", "asset", "materialize", "-m", "vault_assets", "--select", "mart")
    message = "mart failed: Conversion Error: Could not convert string *** to INT32"
    message += " when casting from source column name"
    assert done.stderr.endswith(f"{message}\nNo table changed.\n\nError: Materialization failed.\n")
    assert not re.search("Secret|Stack Trace|Traceback", done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Invalid Input Error: Ada Lovelace", "Invalid Input Error: ***"),
        ('invalid input syntax for type integer: "O\'Neil\nAda"', "invalid input syntax for type integer: ***"),
        ("Value cannot be cast to date: ada@example.org", "Value cannot be cast to date: ***"),
        ('Constraint Error: Duplicate key "id: 7" violates', "Constraint Error: Duplicate key *** violates"),
        ("null value violates constraint\nDETAIL: Failing row contains (Ada)", "null value violates constraint"),
        ("Compiler failed. Possible reasons include: Ada", "Compiler failed. Possible reasons include: ***"),
    ],
)
def test_values_are_masked_with_or_without_quotes(message, shown):
    assert masked_error(f"Database Error in model m (models/m.sql)\n  {message}", "select 1") == shown


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_files_are_archived_while_a_mart_is_broken(vault, is_reloaded):
    ticker = Ticker(vault)
    vault.write("models/mart.sql", MART.replace("stg_s_current", "nothing"))
    if is_reloaded:
        ticker.reload()
    for value in ("2", "3"):
        vault.drop("s/2026-01-02.csv", ROWS.replace(",1\n", f",{value}\n"))
        assert "Archived s: 1 file(s)" in ticker.load(succeeds=False).error
    with pytest.raises(Exception, match="depends on a node named 'nothing'"):
        ticker.tick()
    vault.write("models/mart.sql", MART)
    ticker.reload()
    ticker.load(minutes=1)
    assert vault.column("select status from deliveries order by entry") == ["loaded", "replaced", "loaded"]


def test_validation_refuses_a_broken_mart(vault, monkeypatch):
    vault.write("models/mart.sql", MART.replace("stg_s_current", "nothing"))
    monkeypatch.setenv("DAGSTER_IS_DEFS_VALIDATION_CLI", "1")
    with pytest.raises(VaultError, match="nothing"):
        vault.definitions()
