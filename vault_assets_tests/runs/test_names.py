"""A column may have any valid name: none collides with the names that the engines, the feeds or the product use."""

import json
import re

import pytest

from vault_assets import VaultError
from vault_assets_tests.harness import GHOST, REPOSITORY, Sandbox, on_postgres, on_trino
from vault_assets_tests.intake.events import event, lines

pytestmark = [pytest.mark.conformance, pytest.mark.slow]

OF_ENGINES = ["rowid", "filename", "file_row_number", "file_index", "oid", "order", "select", "user", "x", "json"]
OF_FEEDS = [
    "op",
    "row",
    "pos",
    "file",
    "lsn",
    "time",
    "source",
    "before",
    "after",
    "payload",
    "schema",
    "ts_ms",
    "meta",
]
OF_TABLES = {"change", "ldts", "ledts", "rsrc", "sdts", "hashdiff", "is_deleted", "is_current", "id", "other"}
"""The tables have these themselves, so vault.yml refuses them with their line."""


def aliases():
    """Each name that the macros or intake's SQL give to a column, a table or a step."""
    paths = [*REPOSITORY.glob("dbt_project/macros/**/*.sql"), *REPOSITORY.glob("vault_assets/intake/**/*.py")]
    found = (re.findall(r"\bas ([a-z]\w*)\b|\b([a-z]\w*) as \(", path.read_text()) for path in paths)
    names = {name for pairs in found for pair in pairs for name in pair if name and not name.startswith("hk_")}
    return sorted({*names, *(f"{prefix}0" for prefix in ("f", "c", "has"))} - OF_TABLES)


def test_every_name_holds_its_value(tmp_path):
    names = list(dict.fromkeys([*OF_ENGINES, *OF_FEEDS, *([] if on_trino() else aliases())]))
    columns = {"id": "integer", "other": "integer"} | dict.fromkeys(names, "integer")
    source = {
        "key": ["id"],
        "columns": columns,
        "hubs": {"thing": ["id"], "owner": {"hub": "thing", "columns": ["other"]}},
    }
    sources = {"whole": source | {"kind": "snapshot"}, "feed": source | {"kind": "changes", "feed": "debezium"}}
    satellites = {name: {"parent": "owner", "source": name, "columns": names} for name in sources}
    vault = Sandbox(
        tmp_path, json.dumps({"sources": sources, "hubs": {"thing": {"key": ["id"]}}, "satellites": satellites})
    )
    for day in (1, 2):
        rows = [{"id": id, "other": id} | {name: day + id + n for n, name in enumerate(names)} for id in (1, 2, 3)]
        rows[1][names[-1]] = "x" if day == 2 else 0
        vault.drop(
            f"whole/2026-01-0{day}.csv",
            "\n".join(",".join(map(str, each)) for each in [columns, *map(dict.values, rows)]) + "\n",
        )
        vault.drop(f"feed/2026-01-0{day}.jsonl", lines(*(event("u", day, row, lsn=day, row=5) for row in rows)))
        failed = vault.run(checks=day == 2).failed_checks
    assert failed == {"source/whole:no_rejected_rows", "source/feed:no_rejected_rows"} | {
        f"stg_{name}_current:stg_{name}_current_rebuilds" for name in sources
    }
    for name in sources:
        assert vault.rows(f"select * from stg_{name}_current where id = 3")[0][:-1] == tuple(rows[2].values())
        assert vault.value(f"select count(*) from sat_{name}") == 6
    assert vault.rows("select source, line, substr(text, 1, 4) from rejects order by 1") == [
        ("feed", 2, "2,2,"),
        ("whole", 3, "2,2,"),
    ]


def test_postgresqls_own_column_names_are_refused_only_there(tmp_path):
    vault = Sandbox(tmp_path, "sources:\n  s:\n    {kind: changes, key: [id], columns: {id: text,\n xmin: text}}")
    vault.drop("s/2026-01-01.csv", "id,xmin\n1,a\n")
    if on_postgres():
        with pytest.raises(VaultError, match=r"vault.yml:4: .* PostgreSQL keeps the name 'xmin'"):
            vault.run()
    else:
        vault.run(["source/s", "stg_s_changes"])
        assert vault.column("select xmin from stg_s_changes") == ["a"]


def test_an_event_without_a_member_is_in_its_link(tmp_path):
    vault = Sandbox(
        tmp_path,
        """
        sources:
          s: {kind: events, key: [n], columns: {n: text, buyer: text, amount: integer},
              hubs: {sale: [n], buyer: [buyer]}}
        hubs: {sale: {key: [n]}, buyer: {key: [id]}}
        links: {purchase: {between: [sale, buyer], sources: [s], columns: [amount]}}""",
    )
    vault.drop("s/2026-01-01.csv", "n,buyer,amount\n1,,5\n")
    vault.run(["source/s", "stg_s_changes", "link_purchase"])
    assert vault.rows("select hk_buyer, amount from link_purchase where rsrc = 's'") == [(GHOST, 5)]
