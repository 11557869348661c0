"""`vault test`."""

import pytest

from vault_assets_tests.harness import Sandbox

MODEL = """
sources:
  s: {kind: snapshot, key: [id], columns: {id: text, n: integer}, hubs: {thing: [id]},
      table: {url_env: NEVER_SET, name: things}}
hubs: {thing: {key: [id]}}
satellites: {n: {parent: thing, source: s, columns: [n]}}
"""
GIVEN = 'given: {s/2026-01-05.csv: "id,n\\na,1\\nb,\\n"}\n'


@pytest.mark.slow
def test_the_examples_tests_pass_and_leave_the_vault_alone(tmp_path):
    vault = Sandbox(tmp_path, example=True)
    vault.environment["VAULT_ARCHIVE_URL"] = str(tmp_path / "production")
    for number in range(4):  # enough for a second process
        vault.write(f"tests/vault/copy_{number}.yml", (vault.root / "tests/vault/a_move.yml").read_text())
    before = set(tmp_path.rglob("*"))
    done = vault.command("vault", "test")
    assert (done.stdout.splitlines()[-1], done.returncode, set(tmp_path.rglob("*"))) == (
        "6 passed, 0 failed.",
        0,
        before,
    )


@pytest.mark.slow
def test_rows_that_differ_are_shown_and_each_test_starts_empty(tmp_path):
    vault = Sandbox(tmp_path, MODEL)
    vault.write("tests/vault/a.yml", GIVEN + "expect: {sat_n: [{n: 1, ldts: 2026-01-05}, {n: null, ldts: 2026-01-05}]}")
    vault.write("tests/vault/b.yml", "given: {s/1.csv: {file: rows.csv}}\nexpect: {hub_thing: [{id: a}, {id: c}]}")
    vault.write("tests/vault/rows.csv", "id,n\nc,1\nd,1\n")
    vault.write("tests/vault/c.yml", "expect: {hub_thing: []}")
    vault.write("tests/vault/c/s/2026-01-01.csv", "other\n1\n")
    done = vault.command("vault", "test")
    lines = done.stdout.splitlines()
    assert lines[:6] == ["PASS a", "FAIL b", "hub_thing\tid", "missing\ta", "unexpected\td", "FAIL c"]
    assert lines[6].startswith("s/2026-01-01.csv is held")
    assert (lines[7], done.returncode) == ("1 passed, 2 failed.", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GIVEN, "a.yml:1: `expect` is missing"),
        ("given: {t/a.csv: x}\nexpect: {sat_n: []}", "a.yml:1: given.t/a.csv: unknown source 't'"),
        pytest.param(
            GIVEN + "expect: {sat_m: []}", "a.yml:2: expect.sat_m: unknown table 'sat_m'", marks=pytest.mark.slow
        ),
        pytest.param(GIVEN + "expect: {sat_n: [{m: 1}]}", "unknown column of sat_n: 'm'", marks=pytest.mark.slow),
        pytest.param(GIVEN + "expect: {sat_n: [{n: 1.2}]}", "'1.2' is no value of type BIGINT", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_in_a_test(tmp_path, text, message):
    (vault := Sandbox(tmp_path, MODEL)).write("tests/vault/a.yml", text)
    done = vault.command("vault", "test", "a")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
