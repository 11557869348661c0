"""A draft loads the files that it came from, with nothing held, and gives back their rows."""

import csv
import io
import json
import random

import pytest

from vault_assets.model.load import load_vault
from vault_assets.suggest import suggest_model
from vault_assets_tests.intake.events import lines
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_containers import FLATTENED, avro, zipped


def drafted(folder, files):
    inbox = Inbox(folder)
    for name, content in files.items():
        inbox.drop(name, content)
    inbox.draft = suggest_model(inbox.project, lambda _: None)
    inbox.project.model_file.write_text(inbox.draft)
    assert inbox.take().problem == ""
    return inbox


def shape(inbox):
    source = inbox.intake.source
    return source.kind, [column.name for column in source.key]


def as_csv(rows, delimiter=","):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_xml(rows):
    elements = ("".join(f"<{name}>{value}</{name}>" for name, value in row.items()) for row in rows)
    return f"<export><count>{len(rows)}</count>{''.join(f'<row>{each}</row>' for each in elements)}</export>"


WRITERS = {
    "csv": as_csv,
    "txt": lambda rows: as_csv(rows, ";"),
    "jsonl": lambda rows: lines(*rows),
    "json": lambda rows: json.dumps({"links": [{"rel": "self"}], "tags": ["a", "b"], "items": rows}),
    "xml": as_xml,
    "avro": avro,
    "zip": lambda rows: zipped({"rows.csv": as_csv(rows)}),
}


@pytest.mark.parametrize("seed", range(len(WRITERS)))
def test_a_random_series_of_snapshots_is_drafted_loaded_and_given_back(tmp_path, seed):
    rng, ending = random.Random(seed), list(WRITERS)[seed]
    key = rng.choice([["item_id"], ["item_id", "line_no"]])
    values = {
        "name": lambda: rng.choice(["Ada", "Zoë", "O Neil"]),
        "amount": lambda: f"{rng.randrange(100)}.{rng.randrange(10, 100)}",
        "since": lambda: f"2025-0{rng.randint(1, 9)}-1{rng.randrange(10)}",
    }
    late, table, files = rng.choice(list(values)), {}, {}
    for day in range(1, 6):
        for number in range(30) if day == 1 else rng.sample(range(36), 4):
            parts = (f"K{number // 2}", str(number % 2)) if len(key) > 1 else (f"K{number}",)
            if not table.pop(parts, None) or rng.random() < 0.6:
                table[parts] = dict(zip(key, parts, strict=True)) | {name: make() for name, make in values.items()}
        rows = [{name: value for name, value in row.items() if day > 2 or name != late} for row in table.values()]
        files[f"2026-01-0{day}.{ending}"] = WRITERS[ending](rng.sample(rows, len(rows)))
    inbox = drafted(tmp_path, files)
    assert shape(inbox) == ("snapshot", key)
    as_text = ", ".join(f"{name}::varchar" for name in [*key, *values])
    assert inbox.current(as_text) == sorted(tuple(row.values()) for row in table.values())


def test_one_doubled_row_and_a_field_that_early_files_lack(tmp_path):
    def snapshot(day):
        rows = [{"code": f"c{n}", "name": f"n{n % 7}"} | ({"zone": "z"} if day > 6 else {}) for n in range(15)]
        return as_csv(rows + [rows[0] | {"name": "other"}] * (day == 4))

    inbox = drafted(tmp_path, {f"2026-01-{day:02}.csv": snapshot(day) for day in range(1, 13)})
    assert shape(inbox) == ("snapshot", ["code"])
    assert "unique but for 1 row(s) in 1 delivery(ies)" in inbox.draft
    assert inbox.intake.source.by_name["zone"].optional


def test_a_rare_second_line_is_part_of_the_key(tmp_path):
    rows = [{"order_id": n, "line": 1, "price": 5} for n in range(500)] + [{"order_id": 1, "line": 2, "price": 5}]
    assert shape(drafted(tmp_path, {"a.csv": as_csv(rows)}))[1] == ["order_id", "line"]


def test_a_key_with_blank_parts(tmp_path):
    rows = [{"country": f"c{n // 3}", "province": f"p{n % 3}" if n % 3 else "", "cases": n % 2} for n in range(30)]
    assert shape(drafted(tmp_path, {"a.csv": as_csv(rows)}))[1] == ["country", "province"]


def test_fixed_widths_have_no_false_header(tmp_path):
    inbox = drafted(
        tmp_path, {"a.txt": "".join(f"ACW{n:05}  {name:12}XY\n" for n, name in enumerate(["Ely", "St Ives"]))}
    )
    assert len(inbox.current("column_1")) == 2
    assert "QUESTION: are these fields of fixed widths?" in inbox.draft


def test_headers_in_another_script_keep_their_letters(tmp_path):
    inbox = drafted(tmp_path, {"a.csv": "顧客番号,氏名,住所（市）\n1,山田,東京\n2,佐藤,大阪\n"})  # noqa: RUF001
    assert list(inbox.intake.source.by_name) == ["顧客番号", "氏名", "住所_市"]


def test_a_document_with_several_lists_is_a_question(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.drop("a.json", json.dumps({name: [{"id": 1}, {"id": 2}] for name in ("teams", "players", "games")}))
    inbox.vault.drop("other/a.csv", "id\n1\n")
    inbox.vault.model(draft := suggest_model(inbox.project, lambda _: None))
    assert "QUESTION: s/a.json: which of the lists games, players, teams holds the rows?" in draft
    assert list(load_vault(inbox.project.model_file).sources) == ["other"]


def test_a_file_that_the_draft_would_hold_is_a_question(tmp_path):
    (inbox := Inbox(tmp_path)).drop("2026-01-01.csv", "id,v\n1,a\n")
    inbox.drop("01-02-2026.csv", "id,v\n1,b\n")
    assert "QUESTION: by this draft, s/01-02-2026.csv is held" in suggest_model(inbox.project, lambda _: None)


def test_flattened_debezium_events(tmp_path):
    inbox = drafted(tmp_path, {"a.json": lines(*FLATTENED)})
    assert (inbox.intake.source.spec.feed, inbox.current()) == ("debezium", [(1, "new")])
