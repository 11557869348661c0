"""Sources that are tables, on real PostgreSQL and SQLite."""

import shutil
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa

from vault_assets import VaultError
from vault_assets.intake.sources.database import LastRead
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.servers import PASSWORD, postgres

TABLE = "table: {url_env: CRM_URL, name: customers, loaded_at: _synced_at}"


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as url:
        yield url


@pytest.fixture(params=["postgresql", "sqlite"])
def crm(request, tmp_path, monkeypatch):
    """Runs SQL in a database that has two customers."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"sqlite:///{tmp_path}/crm.db"
    monkeypatch.setenv("CRM_URL", url)
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def execute(*statements):
        with engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    execute(
        "drop table if exists customers",
        "create table customers (id integer, credit numeric(8,3), _synced_at timestamptz)",
        "insert into customers values (1, 1.234, '2026-01-01 10:00:00'), (2, 2, '2026-01-02 10:00:00')",
    )
    return execute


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


@pytest.mark.parametrize("kind", ["snapshot", "changes"])
def test_the_daily_read_finds_what_no_probe_can(tmp_path, crm, kind):
    inbox = inbox_of(tmp_path, kind)
    crm("update customers set credit = 9 where id = 1")
    assert inbox.look().token is None
    assert inbox.look(datetime.now(UTC) + timedelta(days=1)).token
    memory = inbox.project.cache / "intake/s/table.json"
    last = LastRead.read(memory)
    last.full_read_at -= timedelta(days=1)
    last.write(memory)
    assert (1, 9) in inbox.take(thorough=False).rows()
    assert len(inbox.take().statuses) == 2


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
