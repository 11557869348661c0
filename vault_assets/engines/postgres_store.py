"""What runs remember, in a table of the PostgreSQL warehouse, with an advisory lock."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vault_assets.engines.base import Engine
from vault_assets.engines.stores import renewing
from vault_assets.model.sql import sql_literal, sql_name


class PostgresStore:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.schema = engine, f"{engine.target.schema_name}_files"
        self.table = f"{sql_name(self.schema)}.shared"
        self.lock_query = f"select pg_try_advisory_xact_lock(hashtextextended({sql_literal(self.table)}, 0))"

    def versions(self) -> dict[str, str]:
        return dict(self._select("name, version", "true"))

    def read(self, name: str) -> bytes | None:
        return next((content for (content,) in self._select("content", f"name = {sql_literal(name)}")), None)

    def write(self, name: str, content: bytes) -> None:
        with self.engine.connect(lambda _: None) as connection:
            connection.create_schema(self.engine.target.database, self.schema)
            statements = f"""
                create table if not exists {self.table} (name text primary key, version text, content bytea);
                delete from {self.table} where name = {sql_literal(name)};
                insert into {self.table}
                values ({sql_literal(name)}, '{uuid.uuid4().hex}', decode('{content.hex()}', 'hex'))"""
            connection.rows(statements)

    @contextmanager
    def try_lock(self) -> Iterator[bool]:
        """The lock belongs to a transaction, so it works through a pooler too, and ends when its holder dies."""
        with self.engine.connect(lambda _: None) as connection:
            connection.rows("begin isolation level read committed; set local idle_in_transaction_session_timeout = 0")
            is_free = connection.value(self.lock_query)
            with renewing(lambda: connection.rows("select 1")):
                yield is_free
            connection.rows("rollback")

    def is_locked(self) -> bool:
        with self.engine.connect(lambda _: None) as connection:
            return not connection.value(self.lock_query)

    def _select(self, columns: str, condition: str) -> list[Any]:
        with self.engine.connect(lambda _: None) as connection:
            exists = connection.value(f"select to_regclass({sql_literal(self.table)}) is not null")
            return connection.rows(f"select {columns} from {self.table} where {condition}") if exists else []
