"""Keep tables readable in a DuckDB file of their own. A new file takes its place, so nobody ever waits for it."""

import shutil
from collections.abc import Collection, Mapping

from vault_assets.archive.storage import remove_drafts, replacing
from vault_assets.engines.base import Log
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.project.graph import PUBLISHED, Graph

_ATTACHED = "vault_published"


def publish(graph: Graph, tokens: Mapping[str, str], rebuilt: Collection[str], log: Log, *, anew: bool) -> list[str]:
    """Returns the tables that were written. The others come with a copy of the last file, which lists their tokens."""
    path, engine = graph.project.published, graph.engine
    nodes = {graph.nodes[id].name: graph.nodes[id] for id in graph.nodes[PUBLISHED].parents}
    remove_drafts(path)
    # Your own views may need what dbt's profile sets up.
    with replacing(path) as draft, engine.connect_as_dbt(log) as connection:
        if path.exists() and not anew:
            shutil.copyfile(path, draft)
        connection.rows(f"attach {sql_literal(draft)} as {_ATTACHED}")
        connection.rows(f"create schema if not exists {_ATTACHED}.vault_log")
        versions = f"{_ATTACHED}.vault_log.published"
        connection.rows(f"create table if not exists {versions} (name varchar, token varchar)")
        before = dict(connection.rows(f"from {versions}"))
        written = [name for name, node in nodes.items() if before.get(name) != tokens[node.id] or node.id in rebuilt]
        for name in before.keys() - nodes.keys() | before.keys() & written:
            connection.rows(f"drop table {_ATTACHED}.main.{sql_name(name)}")
            connection.rows(f"delete from {versions} where name = {sql_literal(name)}")
        connection.rows(f"checkpoint {_ATTACHED}")  # frees their blocks for the new tables
        for name in written:
            connection.rows(f"create table {_ATTACHED}.main.{sql_name(name)} as from {nodes[name].relation}")
            connection.rows(
                f"insert into {versions} values ({sql_literal(name)}, {sql_literal(tokens[nodes[name].id])})"
            )
        connection.rows(f"detach {_ATTACHED}")
    return written
