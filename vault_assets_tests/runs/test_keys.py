"""Hash keys and hashdiffs, against the test vectors in docs/reference/tables.md."""

import hashlib
import os
import uuid

import pytest

from vault_assets.intake.scratch import parquet
from vault_assets.model import keys
from vault_assets.model.load import load_vault
from vault_assets_tests.harness import BEGINNING, GHOST, Sandbox, md5
from vault_assets_tests.intake.inbox import shared_scratch

pytestmark = pytest.mark.conformance

MODEL = """
sources:
  pairs:
    kind: snapshot
    key: [a, b]
    columns: {a: text, b: text}
    hubs:
      pair: {second: b, first: a}
      word: [a]
      folded: [a]
  typed:
    kind: events
    key: [n]
    columns: {n: integer, t: text, m: "decimal(9,3)", f: "decimal(2,2)", x: double, b: boolean, d: date, at: timestamp}
    hubs:
      word: [n]
      pair: [{constant: "web's"}, t]
      amount: [m]
hubs:
  pair: {key: [first, second]}
  word: {key: [word]}
  folded: {key: [word], ignore_case: true}
  amount: {key: [amount]}
links:
  three: {between: [word, pair, amount], sources: [typed]}
satellites:
  typed: {parent: word, source: typed, columns: all}
  status: {parent: pair, source: pairs, columns: []}
  set: {parent: folded, source: pairs, columns: [], multi_active: [b]}
snapshots:
  once: {at: [2026-01-01]}
pits:
  word: {parent: word, snapshots: once, satellites: [typed]}
"""
PAIRS = "a,b\na||b,c\na,b||c\n^^,x\n,x\na|,b\na,|b\na|b,c\\\nab,1\nAB,2\nab ,1\n007,1\nStraße,1\nSTRAẞE,1\n"
TYPED = """n,t,m,f,x,b,d,at
1001,Zoë,1234.500,-0.5,1.5,yes,2026-01-05,2026-01-05T09:00:00.12+02:00
2,,100,0,nan,no,,2026-01-05
3, ,,,,,,
"""
FIRST_ROW = "Zoë||1234.5||-0.5||3ff8000000000000||true||2026-01-05||2026-01-05 07:00:00.120000"


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder, MODEL)
    vault.drop("pairs/2026-01-01.csv", PAIRS)
    vault.drop("typed/2026-01-01.csv", TYPED)
    vault.outcome = vault.run(checks=True)
    return vault


def test_different_keys_never_share_an_input(vault):
    keys = {
        (first, second): key for first, second, key in vault.rows('select "first", "second", hk_pair from hub_pair')
    }
    assert len(set(keys.values())) == len(keys) == 14
    inputs = {
        ("a||b", "c"): "^^617c7c62||c",
        ("a", "b||c"): "a||^^627c7c63",
        ("^^", "x"): "^^5e5e||x",
        (None, "x"): "^^||x",
        ("a|", "b"): "^^617c||b",
        ("a", "|b"): "a||^^7c62",
        ("a|b", "c\\"): "a|b||c\\",
        ("web's", "Zoë"): "web's||Zoë",
    }
    assert {key: keys[key] for key in inputs} == {key: md5(text) for key, text in inputs.items()}


def test_keys_are_trimmed_and_keep_their_case_and_zeros(vault):
    keys = dict(vault.rows("select word, hk_word from hub_word"))
    assert [keys.get(word) for word in ("ab", "AB", "ab ", "007", "1001")] == [
        md5("ab"), md5("AB"), None, md5("007"), md5("1001")
    ]  # fmt: skip


def test_ignore_case_folds_alike_and_warns(vault):
    keys = dict(vault.rows("select word, hk_folded from hub_folded"))
    assert (keys["AB"], keys["STRAẞE"]) == (md5("AB"), md5("STRAßE"))
    assert not {"ab", "Straße"} & keys.keys()
    check = vault.outcome.checks["hub_folded:hub_folded_one_spelling"]
    assert (check.passed, check.metadata["failing_rows"].value) == (False, 2)


def test_canonical_text(vault):
    assert set(vault.column("select hashdiff from sat_typed")) == {
        GHOST,
        md5(FIRST_ROW),
        md5("^^||100||0||NaN||false||^^||2026-01-05 00:00:00.000000"),
        md5("||".join(["^^"] * 7)),
    }
    assert set(vault.column("select amount from hub_amount")) == {None, "1234.5", "100"}
    assert set(vault.column("select hashdiff from sat_status")) == {GHOST, md5("")}
    members = "".join(sorted(md5(b).hex for b in "12"))
    assert vault.column(f"select hashdiff from sat_set where hk_folded = uuid '{md5('AB')}'") == [md5(members)] * 2


def test_a_link_needs_two_members_and_points_the_others_at_the_ghost(vault):
    assert set(vault.rows("select hk_three, hk_word, hk_pair, hk_amount from link_three")) == {
        (GHOST, GHOST, GHOST, GHOST),
        (md5("1001||web's||Zoë||1234.5"), md5("1001"), md5("web's||Zoë"), md5("1234.5")),
        (md5("2||^^||^^||100"), md5("2"), GHOST, md5("100")),
    }
    assert vault.rows("select hk_word, word, ldts from hub_word where rsrc = 'SYSTEM'") == [(GHOST, None, BEGINNING)]


@pytest.mark.parametrize("source", ["pairs", "typed"])
def test_python_gives_each_key_the_hash_that_the_macros_do(vault, source):
    model = load_vault(vault.project.model_file)
    rows = parquet(vault.project.typed.glob(f"rows/{source}/*/*.parquet"))
    for role in model.sources[source].roles.values():
        text = keys.key_text([keys.part_text(part) for part in role.parts], role.hub.ignore_case)
        is_whole = " and ".join(f"{keys.part_text(part)} is not null" for part in role.parts)
        texts = shared_scratch(os.getpid()).rows(f"select {text} from {rows} where {is_whole}")
        in_python = {uuid.UUID(bytes=keys.hash_key(text, role.hub, "md5")) for [text] in texts}
        assert set() < in_python <= set(vault.column(f"select hk_{role.hub.name} from hub_{role.hub.name}"))


def test_changing_the_hash_gives_sha256_keys_throughout(vault):
    def sha256(text):
        return hashlib.sha256(text.encode()).digest()

    vault.edit("sources:\n  pairs", "hash: sha256\nsources:\n  pairs")
    outcome = vault.run(checks=True)
    assert outcome.failed_checks == vault.outcome.failed_checks
    assert not {"stg_typed_current", "snap_once"} & outcome.written
    salt = sha256("^^snapshot||2026-01-01 23:59:59.999999")
    assert vault.rows("""
        select wide.hk_word_d, sat.hashdiff from pit_word_wide wide
        join sat_typed sat on sat.hk_word = wide.hk_word where word = '1001'""") == [
        (bytes(a ^ b for a, b in zip(sha256("1001"), salt, strict=True)), sha256(FIRST_ROW))
    ]
