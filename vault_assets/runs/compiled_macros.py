"""dbt compiles each macro anew in every process, which takes longer than a small load's SQL. This keeps the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from dbt_common.clients.jinja import catch_jinja, get_environment, template_cache

from vault_assets.model.fingerprint import fingerprint

_COMPILERS = version("jinja2"), version("dbt-common")


@contextmanager
def keeping_compiled_macros(folder: Path) -> Iterator[None]:
    """Give dbt's cache of templates Jinja's own bytecode cache behind it. dbt has no setting for that."""
    folder.mkdir(parents=True, exist_ok=True)
    stored = jinja2.FileSystemBytecodeCache(str(folder))

    def get_node_template(node: Any) -> jinja2.Template:
        if node.macro_sql not in template_cache.file_cache:
            environment, name = get_environment(node), fingerprint(_COMPILERS, node.unique_id)
            environment.loader, environment.bytecode_cache = jinja2.DictLoader({name: node.macro_sql}), stored
            with catch_jinja(node):
                template_cache.file_cache[node.macro_sql] = environment.get_template(name)
        return template_cache.file_cache[node.macro_sql]

    vars(template_cache)["get_node_template"] = get_node_template
    try:
        yield
    finally:
        del template_cache.get_node_template
