"""The real Debezium follows a busy table, and the vault's current copy comes out equal to that table."""

import json
import random
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.util import find_spec

import pytest

from vault_assets_tests.debezium.shop import Shop
from vault_assets_tests.harness import Sandbox, need
from vault_assets_tests.servers import mysql, postgres

pytestmark = pytest.mark.slow

COLUMNS = {
    "id": "integer",
    "name": "text",
    "stock": "integer",
    "price": {"type": "decimal(18,4)", "scale": 2},
    "born": "date",
    "is_new": "boolean",
    "story": "text",
    "at": "timestamp",
    "seen": "timestamp",
    "ratio": "double",
    "doc": "text",
}
ONLY_POSTGRESQL = {"free": "decimal(12,4)", "numbers": "text", "ids": "text", "blobs": "text", "labels": "text"}
AS_JSON = {
    "doc": "doc::text",
    "numbers": "to_json(numbers)::text",
    "ids": "to_json(ids)::text",
    "blobs": "(select json_agg(encode(blob, 'base64')) from unnest(blobs) as blob)::text",
    "labels": "hstore_to_json(labels)::text",
}
FINITE = "least(greatest({0}, '0001-01-01'), '9999-12-31')"
FORMS = ("bare", "with_schema", "flattened")
SERVERS = {"postgresql": lambda: postgres("-c wal_level=logical -c timezone=UTC"), "mysql": mysql}


def comparable(names, row):
    def value(name, each):
        if name in AS_JSON and each is not None:
            return json.loads(each)
        return each.astimezone(UTC).replace(tzinfo=None) if isinstance(each, datetime) and each.tzinfo else each

    return {name: value(name, each) for name, each in zip(names, row, strict=True)}


def table_of(shop, names):
    selected = names
    if shop.kind == "postgresql":
        finite = {
            name: f"case when {name} is not null then {FINITE.format(name)} end" for name in ("born", "at", "seen")
        }
        selected = [(AS_JSON | finite).get(name, name) for name in names]
    with shop.engine.connect() as connection:
        rows = connection.exec_driver_sql(f"select {', '.join(selected)} from items order by id")
        return [comparable(names, row) for row in rows]


def deliver(vault, source, events, rng, start):
    """As a sink cuts the stream into files, named for their first offset. They land in any order, over two runs."""
    lines, files = events.read_bytes().splitlines(keepends=True), {}
    while start < len(lines):
        files[f"{source}/items+0+{start:010}.json"] = b"".join(lines[start : (end := start + rng.randint(1, 60))])
        start = min(end, len(lines))
    for names in (shuffled := rng.sample(list(files), len(files)))[::2], shuffled[1::2]:
        for name in names:
            vault.drop(name, files[name])
        vault.run([f"source/{source}", f"stg_{source}_changes", f"stg_{source}_current"])
    return start


@pytest.mark.parametrize("kind", SERVERS)
def test_the_current_copy_equals_the_table(tmp_path, kind):
    need(find_spec("pydbzengine"), "pydbzengine, and Java")
    columns = COLUMNS | (ONLY_POSTGRESQL if kind == "postgresql" else {})
    source = {"kind": "changes", "feed": "debezium", "key": ["id"], "columns": columns}
    vault = Sandbox(tmp_path / "vault", json.dumps({"sources": dict.fromkeys(FORMS, source)}))
    names, rng, delivered = list(columns), random.Random(1), dict.fromkeys(FORMS, 0)

    def compare(files):
        shop.wait_for(*files.values())
        expected = table_of(shop, names)
        assert len(expected) > 10
        for name, events in files.items():
            delivered[name] = deliver(vault, name, events, rng, delivered[name])
            rows = vault.rows(f"""select "{'", "'.join(names)}" from stg_{name}_current order by id""")
            assert [comparable(names, row) for row in rows] == expected

    with SERVERS[kind]() as url, ExitStack() as connectors:
        (shop := Shop(url)).fill(seed=1)
        with shop.under_load(seed=1):
            files = {
                name: connectors.enter_context(
                    shop.followed(tmp_path, name, has_schema=name != "bare", is_flattened=name == "flattened")
                )
                for name in delivered
            }
            time.sleep(5)
        compare(files)
        del files["flattened"]  # flattening drops truncates
        shop.execute("truncate table items")
        shop.fill(seed=2)
        with shop.under_load(seed=10):
            time.sleep(3)
        compare(files)
    assert vault.value("select count(*) from stg_bare_changes where change = 'change'") > 50
