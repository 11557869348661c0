"""Keep tables readable in a DuckDB file of their own. A new file takes its place, so nobody ever waits for it."""

import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from vault_assets.archive.storage import remove_drafts, replacing
from vault_assets.engines.base import Log
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.plan.due import Tokens, find_due
from vault_assets.project.graph import PUBLISHED, Graph
from vault_assets.runs.request import Request
from vault_assets.runs.results import NodeResult

_ATTACHED = "vault_published"


@dataclass
class Publishing:
    tokens: Tokens
    request: Request
    problems: list[str]

    def run(self, frozen: set[str], built_again: set[str]) -> Iterator[NodeResult]:
        """`built_again` are the user's tables that may hold other rows under the same token."""
        tokens, graph, progress, started = self.tokens, self.tokens.graph, self.tokens.progress, time.monotonic()
        node, read = graph.nodes[PUBLISHED], graph.ancestors([PUBLISHED]) - {PUBLISHED}
        versions = {id: tokens.of_parent(node, id, progress.done) or "" for id in node.parents}
        behind = find_due(tokens, frozen).tokens.keys() & read & graph.ids("model")
        if behind or not all(versions.values()):
            self.request.warn("Nothing is published, as some of its tables are behind. The last published state stays.")
            return
        rebuilt = graph.descendants(built_again) & set(node.parents)
        is_purge = progress.purge.tables & {*read, PUBLISHED} == {PUBLISHED}
        if progress.done.get(PUBLISHED) == (token := tokens.of(node)) and not (rebuilt or is_purge):
            yield NodeResult(PUBLISHED, "unchanged")
            return
        failure = progress.attempt(PUBLISHED, token, tokens.now)
        progress.save(graph)
        # A copy of the last file keeps old rows in its free blocks. Others' models may have lost an erased person.
        anew = self.request.full_refresh or is_purge or not graph.left_out.isdisjoint(node.parents)
        try:
            written = publish(graph, versions, rebuilt, self.request.warn, anew=anew)
        except (VaultError, OSError) as error:
            failure.cause = f"publishing failed: {error}"
            self.problems.append(failure.cause)
            return
        progress.done[PUBLISHED] = progress.failures.pop(PUBLISHED).token
        if is_purge:
            progress.purge.tables.remove(PUBLISHED)
        yield NodeResult(PUBLISHED, "success", seconds=time.monotonic() - started, counts={"written": written})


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
