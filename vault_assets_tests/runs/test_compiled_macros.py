"""This reaches into dbt, so it is pinned here."""

from dbt_common.clients.jinja import template_cache

from vault_assets_tests.harness import Sandbox


def test_a_new_process_compiles_only_the_macros_that_changed(tmp_path):
    vault = Sandbox(tmp_path)
    vault.write("models/marts/mart.sql", "select {{ answer() }} as answer")

    def compiled_files(answer):
        vault.write("macros/answer.sql", "{% macro answer() %}" + str(answer) + "{% endmacro %}")
        template_cache.clear()
        vault.run()
        assert vault.value("from mart") == answer
        return {(path.name, path.stat().st_ino) for path in (vault.root / "target/vault/macros").iterdir()}

    compiled_files(1)
    before, after = compiled_files(2), compiled_files(3)
    assert (len(before) > 10, len(after - before), len(after)) == (True, 1, len(before))
