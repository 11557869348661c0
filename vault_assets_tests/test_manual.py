"""The manual's examples work."""

import os
import re
import subprocess

import pytest

from vault_assets.model.load import load_vault
from vault_assets.model.spec import VaultSpec
from vault_assets.model.tables import Catalogue
from vault_assets_tests.harness import BIN, REPOSITORY, Sandbox, md5

PAGES = {path.name: path for path in (REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md")))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


MODELS = {f"{page} {number}": model for page in PAGES for number, model in enumerate(blocks(page, "yaml"), start=1)}


@pytest.mark.parametrize("name", MODELS)
def test_each_model_is_valid(tmp_path, name):
    (tmp_path / "vault.yml").write_text(MODELS[name])
    assert list(Catalogue(load_vault(tmp_path / "vault.yml")))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if not re.search("model:|url_env", model)])
def test_each_model_builds_before_any_file_has_come(tmp_path, name):
    assert Sandbox(tmp_path, MODELS[name]).run().written >= {"deliveries"}


def test_the_reference_names_every_key():
    keys = {key for section in VaultSpec.model_json_schema()["$defs"].values() for key in section.get("properties", ())}
    assert keys - set(re.findall(r"\w+", PAGES["vault-yml.md"].read_text())) == set()


def test_the_hash_vectors():
    vectors = [line.split()[-2:] for line in blocks("tables.md", "text")[0].splitlines()[1:]]
    assert [md5(text).hex for text, _ in vectors] == [digest for _, digest in vectors] != []


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or re.search(rf"(?im)^#+ {anchor.replace('-', '.')}$", target.read_text()), anchor


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    script = "".join(blocks("tutorial.md", "sh"))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "city 'Leeds' -> 'Hull'" in done.stdout
    assert re.search(r"Ben Okafor +Ely", done.stdout)
    assert re.search(r"Hull +52.5\n.*York +18.0\n$", done.stdout)
    vault = Sandbox(tmp_path / "shop")
    assert vault.column("select city from stg_customers_changes where customer_id = 'C2' order by ldts") == [
        "York",
        "Ely",
        "York",
    ]
