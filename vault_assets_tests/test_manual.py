"""The manual's examples work."""

import re
from contextlib import chdir
from uuid import UUID

import dagster as dg
import pytest

from vault_assets.model.load import load_vault
from vault_assets.model.spec import VaultSpec
from vault_assets.model.tables import Catalogue
from vault_assets_tests.harness import REPOSITORY, Sandbox, many_sources, md5
from vault_assets_tests.walkthrough import follow, steps_of

PAGES = {path.name: path for path in (*REPOSITORY.glob("*.md"), *sorted((REPOSITORY / "docs").rglob("*.md")))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def block_of(page, text):
    """The one block of code on the page that holds the text."""
    [block] = [each for each in blocks(page, r"\w+") if text in each]
    return block


MODELS = {
    f"{page} {number}": model
    for page in PAGES
    for number, model in enumerate(blocks(page, "yaml"), start=1)
    if re.search("(?m)^sources:", model) and not model.startswith("# Part of")
}


@pytest.mark.parametrize("name", MODELS)
def test_each_model_is_valid(tmp_path, name):
    (tmp_path / "vault.yml").write_text(MODELS[name])
    assert list(Catalogue(load_vault(tmp_path / "vault.yml")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name, model in MODELS.items() if not re.search("model:|dbt_source:|url_env", model)]
)
def test_each_model_builds_before_any_file_has_come(tmp_path, name):
    assert Sandbox(tmp_path, MODELS[name]).run().written >= {"deliveries"}


def test_the_reference_names_every_key():
    keys = {key for section in VaultSpec.model_json_schema()["$defs"].values() for key in section.get("properties", ())}
    assert keys - set(re.findall(r"\w+", PAGES["vault-yml.md"].read_text())) == set()


@pytest.mark.conformance
def test_the_hash_vectors(tmp_path):
    lines = blocks("tables.md", "text")[0].splitlines()[1:]
    vectors = [line.split()[-2:] for line in lines]
    parts = [line[:18].strip().replace("NULL", "").replace("'", "").split(", ") for line in lines]
    source = "{kind: events, key: [n], columns: {n: integer, a: text, b: text}, hubs: {one: [a], two: [a, b]}}"
    vault = Sandbox(tmp_path, f"sources: {{s: {source}}}\nhubs: {{one: {{key: a}}, two: {{key: [a, b]}}}}")
    vault.drop("s/a.csv", "n,a,b\n" + "".join(f"{n},{each[0]},{''.join(each[1:])}\n" for n, each in enumerate(parts)))
    vault.run(["source/s", "stg_s_changes"])
    keys = vault.column("select case when b is null then hk_one else hk_two end from stg_s_changes order by n")
    assert keys == [md5(text) for text, _ in vectors] == [UUID(digest) for _, digest in vectors]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or re.search(rf"(?im)^#+ {anchor.replace('-', '.')}$", target.read_text()), anchor


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if blocks(page, "console")])
def test_each_command_prints_what_the_page_shows(tmp_path, page):
    steps = list(steps_of(PAGES[page].read_text()))
    for step, printed in zip(steps, follow(steps, tmp_path), strict=True):
        assert step.shows(printed), f"{step.command}\nprints:\n{printed}"


def test_the_alert_hears_of_a_held_file(tmp_path, capsys):
    vault, names = Sandbox(tmp_path, many_sources(1)), {}
    vault.drop("s0/2026-01-01.csv", "id\n1\n")
    with chdir(tmp_path):
        exec(blocks("automation.md", "python")[0], names)
    instance, job = dg.DagsterInstance.ephemeral(), names["defs"].resolve_job_def("load_vault")
    result = job.execute_in_process(
        instance=instance, raise_on_error=False, asset_selection=[dg.AssetKey(["source", "s0"])]
    )
    capsys.readouterr()
    context = dg.build_run_status_sensor_context("alert", result.get_run_failure_event(), instance, result.dagster_run)
    names["alert"](context.for_run_failure())
    assert "s0/2026-01-01.csv is held: the header lacks 'v'" in capsys.readouterr().out
