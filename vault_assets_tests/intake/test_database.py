"""Sources that are tables, on real PostgreSQL, MariaDB and SQLite."""

import shutil
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from threading import Timer

import duckdb
import psycopg
import pytest
import sqlalchemy as sa

from vault_assets import VaultError
from vault_assets.intake.sources import database, remote_table
from vault_assets.intake.sources.database import LastLook, LastRead
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.servers import PASSWORD, as_variables, mariadb, pgbouncer, postgres

TABLE = "table: {url_env: CRM_URL, name: customers, loaded_at: _synced_at}"


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as url:
        yield url


@pytest.fixture(scope="module")
def mysql_url():
    with mariadb() as url:
        yield url


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(database, "STILL_SECONDS", 0)
    monkeypatch.setattr(remote_table, "LOCK_SECONDS", 1)


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def crm(request, tmp_path, monkeypatch):
    """Runs SQL in a database that has two customers."""
    url = (
        f"sqlite:///{tmp_path}/crm.db" if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")
    )
    monkeypatch.setenv("CRM_URL", url)
    with_driver = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")

    def execute(*statements):
        with execute.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    execute.engine, execute.url = sa.create_engine(with_driver, poolclass=sa.NullPool), url
    stamp = "timestamptz" if request.param == "postgres" else "timestamp null"
    execute(
        "drop table if exists customers",
        f"create table customers (id integer, credit numeric(8,3), _synced_at {stamp})",
        "insert into customers values (1, 1.234, '2026-01-01 10:00:00'), (2, 2, '2026-01-02 10:00:00')",
    )
    return execute


def only(*databases):
    return pytest.mark.parametrize("crm", databases, indirect=True)


def inbox_of(tmp_path, kind):
    return Inbox(tmp_path, 'id: integer, credit: "decimal(8,3)"', kind, settings=TABLE).take(thorough=False)


def last_delivery(inbox):
    rows = inbox.rows("id, _delivered_at")
    return sorted(id for id, time in rows if time == rows[-1][1])


@pytest.mark.parametrize(
    ("statements", "ids"),
    [
        (["insert into customers values (3, 3, '2026-01-03 10:00:00')"], [1, 2, 3]),
        (["insert into customers values (3, 3, '2025-01-01 10:00:00')"], [1, 2, 3]),
        (["insert into customers values (3, 3, '2026-01-02 10:00:00')"], [1, 2, 3]),
        (["delete from customers where id = 1"], [2]),
        (["delete from customers where id = 1", "insert into customers values (3, 3, '2025-01-01 10:00:00')"], [2, 3]),
    ],
    ids=["new", "late", "equal time", "delete", "delete and late"],
)
def test_a_snapshot_table_is_read_again_after_any_change(tmp_path, crm, statements, ids):
    inbox = inbox_of(tmp_path, "snapshot")
    assert (inbox.rows(), inbox.look().token) == ([(1, Decimal("1.234")), (2, 2)], None)
    crm(*statements)
    assert inbox.look().token
    assert last_delivery(inbox.take(thorough=False)) == ids
    assert inbox.look().token is None


@pytest.mark.parametrize("kind", ["changes", "events"])
def test_each_row_of_an_increment_table_is_delivered_once(tmp_path, crm, kind):
    inbox = inbox_of(tmp_path, kind)
    for id, synced_at in ((3, "2026-01-03"), (4, "2026-01-03"), (5, "2025-01-01")):
        crm(f"insert into customers values ({id}, 0, '{synced_at} 10:00:00')")
        assert last_delivery(inbox.take(thorough=False)) == [id]
    crm("alter table customers add note text")
    shutil.rmtree(inbox.project.cache)
    assert inbox.take().rows("id") == [(1,), (2,), (3,), (4,), (5,)]


@only("sqlite")
@pytest.mark.parametrize("kind", ["snapshot", "changes"])
def test_the_daily_read_finds_what_no_probe_can(tmp_path, crm, kind):
    inbox = inbox_of(tmp_path, kind)
    crm("update customers set credit = 9 where id = 1")
    assert inbox.look().token is None
    assert inbox.look(datetime.now(UTC) + timedelta(days=1)).token
    last = inbox.intake.cache.read(LastRead)
    last.full_read_at -= timedelta(days=1)
    inbox.intake.cache.write(last)
    assert (1, 9) in inbox.take(thorough=False).rows()
    assert len(inbox.take().statuses) == 2


@only("postgres")
def test_a_table_reaches_the_vault_and_its_password_goes_nowhere(tmp_path, crm, capfd):
    vault = Sandbox(
        tmp_path / "vault", f"sources: {{s: {{kind: snapshot, key: [id], columns: {{id: integer}}, {TABLE}}}}}"
    )
    vault.run()
    crm("delete from customers where id = 1")
    outcome = vault.run()
    assert vault.rows("select id, change from stg_s_changes order by ldts, id") == [
        (1, "add"),
        (2, "add"),
        (1, "delete"),
    ]
    assert PASSWORD not in str([capfd.readouterr(), outcome.metadata])
    assert not [path for path in vault.folder.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize("password", ["wrong-Secret", "wrong@Secret", "wrong:/Secret?#"])
def test_a_failed_connection_does_not_show_the_password(tmp_path, postgres_url, monkeypatch, password):
    monkeypatch.setenv("CRM_URL", postgres_url.replace(PASSWORD, password))
    with pytest.raises(VaultError, match="CRM_URL") as failure:
        inbox_of(tmp_path, "snapshot")
    assert "Secret" not in "".join(traceback.format_exception(failure.value))


def fill(first, stop):
    return "insert into customers values " + ", ".join(f"({id}, 0, '2026-02-01 10:00:00')" for id in range(first, stop))


@only("postgres")
def test_a_table_that_is_being_refilled_waits_until_it_is_still(tmp_path, crm):
    crm("truncate customers", fill(0, 1000).replace("02-01", "01-01"))
    inbox = inbox_of(tmp_path, "snapshot")
    crm("truncate customers", fill(0, 700))
    (loader := Timer(1, crm, [fill(700, 1000)])).start()
    assert len(inbox.take().statuses) == 1
    loader.join()
    assert (len(inbox.take().current("id")), inbox.problem) == (1000, "")


@only("postgres", "mysql")
def test_a_locked_table_times_out(tmp_path, crm):
    inbox = inbox_of(tmp_path, "snapshot")
    with crm.engine.begin() as loader:
        loader.exec_driver_sql("lock table customers" + (" write" if crm.url.startswith("mysql") else ""))
        with pytest.raises(VaultError, match="timeout"):
            inbox.look()


@only("postgres")
def test_only_declared_columns_are_read(tmp_path, crm, monkeypatch):
    crm(
        "alter table customers add password_hash text default 'Secret', add gone timestamp default 'infinity'",
        f"drop role if exists reader; create role reader login password '{PASSWORD}'",
        "grant select (id, credit, _synced_at) on customers to reader",
    )
    inbox = inbox_of(tmp_path / "owner", "snapshot")
    [archived] = (inbox.project.data / "archive/s/files").iterdir()
    assert duckdb.read_parquet(str(archived)).columns == ["id", "credit", "_synced_at"]
    monkeypatch.setenv("CRM_URL", crm.url.replace("//crm:", "//reader:"))
    assert inbox_of(tmp_path / "reader", "snapshot").rows("id") == [(1,), (2,)]


@only("postgres")
def test_values_come_as_they_are_stored(tmp_path, crm):
    crm(
        "drop table customers; create table customers (id integer, n numeric(38,9), j jsonb, i interval)",
        """insert into customers values (1, 0, '{"n": 12345678901234567.01}', '1 month')""",
    )
    columns, table = 'id: integer, n: "decimal(12,2)", j: text, i: text', TABLE.replace(", loaded_at: _synced_at", "")
    inbox = Inbox(tmp_path, columns, settings=table).take()
    assert (inbox.rows(), inbox.look().token) == ([(1, 0, '{"n":12345678901234567.01}', "1 mon")], None)
    crm("""update customers set j = '{"n": 12345678901234567.99}'""")
    assert inbox.look().token
    assert inbox.take().current("j") == [('{"n":12345678901234567.99}',)]


@only("mysql")
def test_a_small_double(tmp_path, crm):
    crm("alter table customers add d double default 4e-12")
    assert Inbox(tmp_path, "id: integer, d: double", "changes", settings=TABLE).take().rows("d") == [(4e-12,)] * 2


@only("sqlite")
def test_the_good_rows_of_a_held_read_load_once_the_bad_are_mended(tmp_path, crm):
    inbox = inbox_of(tmp_path, "changes")
    crm("insert into customers values (3, 3, '2026-01-03'), (4, 'x', '2026-01-03'), (5, 'x', '2026-01-03')")
    assert "most of its rows are rejected" in inbox.take(thorough=False).problem
    crm("update customers set credit = 4, _synced_at = '2026-01-04' where id > 3")
    assert (inbox.take(thorough=False).current("id"), inbox.problem) == ([(1,), (2,), (3,), (4,), (5,)], "")


def test_a_value_that_returns_within_one_loaded_at(tmp_path, crm):
    inbox = inbox_of(tmp_path, "changes")
    for credit in (5, 2):
        crm(f"update customers set credit = {credit}, _synced_at = '2026-01-02 10:00:00' where id = 2")
        assert inbox.take().current("id, credit")[1] == (2, credit)


def test_a_late_row_does_not_overwrite_a_newer_one(tmp_path, crm):
    inbox = inbox_of(tmp_path, "changes")
    crm("insert into customers values (2, 9, '2025-01-01 10:00:00')")
    assert inbox.take().current("id, credit")[1] == (2, 2)


@only("sqlite")
@pytest.mark.parametrize(("every", "seconds", "pause"), [("", 1, 100), (", every: 1 hour", 0, 3600)])
def test_looks_are_spaced_by_their_cost_or_by_every(tmp_path, crm, monkeypatch, every, seconds, pause):
    inbox, now = Inbox(tmp_path, "id: integer", settings=TABLE.replace("}", every + "}")).take(), datetime.now(UTC)
    inbox.intake.cache.write(LastLook())
    clock = count(step=seconds)
    monkeypatch.setattr(database.time, "monotonic", lambda: next(clock))
    inbox.intake.look(now, remember=True)
    crm("delete from customers where id = 1")
    assert [bool(inbox.look(now + timedelta(seconds=pause + more)).token) for more in (-1, 1)] == [False, True]


@pytest.mark.parametrize("setting", ["", ", time: at"])
def test_an_update_that_commits_late_is_what_the_table_holds(tmp_path, crm, setting):
    columns = 'id: integer, credit: "decimal(8,3)", at: {type: timestamp, header: _synced_at}'
    inbox = Inbox(tmp_path, columns, "changes", settings=TABLE + setting).take(thorough=False)
    crm("update customers set credit = 9, _synced_at = '2026-01-01 09:00:00' where id = 2")
    assert inbox.take(thorough=False).current("id, credit")[1] == (2, 9)


def test_a_late_row_of_a_log_table_takes_its_place_in_time(tmp_path, crm):
    columns = 'id: integer, credit: "decimal(8,3)", at: {type: timestamp, header: _synced_at}'
    inbox = Inbox(tmp_path, columns, "changes", settings=f"{TABLE}, time: at").take()
    crm("insert into customers values (2, 9, '2025-01-01 10:00:00')")
    assert inbox.take().history(2, "credit, year(_ldts)") == [(9, 2025), (2, 2026)]


@only("mysql")
def test_bits_and_floats_keep_their_values(tmp_path, crm):
    crm("alter table customers add b bit(8) default 17, add f float default 1234567, add g float default 0.1")
    inbox = Inbox(tmp_path, "id: integer, b: integer, f: integer, g: double", "changes", settings=TABLE).take()
    assert inbox.rows("b, f, g") == [(17, 1234567, 0.1)] * 2


@only("postgres")
def test_json_in_a_domain_or_an_array_keeps_its_digits(tmp_path, crm):
    document = """'{"n": 12345678901234567.01}'"""
    crm(
        "drop domain if exists document; create domain document as jsonb",
        f"alter table customers add d document default {document}, add a jsonb[] default array[{document}::jsonb]",
    )
    inbox = Inbox(tmp_path, "id: integer, d: text, a: text", "changes", settings=TABLE).take()
    assert inbox.rows("d, a")[0] == ('{"n":12345678901234567.01}', '[{"n":12345678901234567.01}]')


def test_a_column_named_rowid(tmp_path, crm):
    crm("alter table customers add rowid integer default 1")
    inbox = Inbox(tmp_path, "id: integer, rowid: integer", "changes", settings=TABLE).take()
    crm("insert into customers values (3, 3, '2026-01-03 10:00:00', 0)")
    assert inbox.take().rows() == [(1, 1), (2, 1), (3, 0)]


def test_a_look_at_a_slow_view_gives_up_and_leaves_it_to_a_run(tmp_path, crm, monkeypatch):
    monkeypatch.setattr(remote_table, "PROBE_SECONDS", 1)
    endless = "with recursive counted (id) as (select 1 union all select id + 1 from counted) select id from counted"
    if crm.url.startswith("mysql"):
        endless = "select seq + sleep(0.01) as id from seq_1_to_1000000"
    crm("drop view if exists slow", f"create view slow as {endless}")
    assert Inbox(tmp_path, "id: integer", settings="table: {url_env: CRM_URL, name: slow}").look().token


@only("postgres")
def test_no_setting_stays_in_a_pooled_session(tmp_path, crm, monkeypatch):
    with pgbouncer(crm.url) as pooled:
        monkeypatch.setenv("CRM_URL", pooled)
        for name, value in (as_variables(pooled) | {"DBT_TARGET": "postgres"}).items():
            monkeypatch.setenv(name, value)
        inbox = inbox_of(tmp_path, "snapshot")
        assert inbox.look().token is None
        assert inbox.vault.value("show lock_timeout") != "0"
        with psycopg.connect(pooled) as other_client:
            assert other_client.execute("show lock_timeout").fetchone() == ("0",)
