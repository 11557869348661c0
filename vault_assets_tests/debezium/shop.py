"""A table that several writers work on, on PostgreSQL or MySQL, and the real Debezium that follows it."""

import json
import random
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread

import sqlalchemy as sa

from vault_assets_tests.servers import wait_until

KEYS = 40

TYPES = {
    "postgresql": """
        at timestamp, seen timestamptz, ratio double precision, free numeric, doc jsonb,
        numbers int[], ids uuid[], blobs bytea[], labels hstore""",
    "mysql": "at datetime(6), seen timestamp(6) null, ratio double, doc json",
}
LARGE = {
    "postgresql": {
        "story": "(select string_agg(md5(random()::text), '') from generate_series(1, 200))",
        "numbers": "(select array_agg((random() * 1e9)::int) from generate_series(1, 900))",
        "ids": "(select array_agg(gen_random_uuid()) from generate_series(1, 200))",
        "blobs": "(select array_agg(uuid_send(gen_random_uuid())) from generate_series(1, 200))",
        "labels": "(select hstore(array_agg(md5(n::text)), array_agg(md5(n || 'x'))) from generate_series(1, 60) n)",
    },
    "mysql": {"story": "repeat(uuid(), 200)"},
}
"""Values that PostgreSQL stores outside the row, and leaves out of its log while they stay the same."""


class Shop:
    def __init__(self, url):
        self.url, self.last_ids = sa.make_url(url), count(1000)
        self.kind = self.url.get_backend_name()
        driver = {"postgresql": "psycopg", "mysql": "pymysql"}[self.kind]
        self.engine = sa.create_engine(self.url.set(drivername=f"{self.kind}+{driver}"), poolclass=sa.NullPool)
        if self.kind == "postgresql":
            self.execute("create extension if not exists hstore")
        self.execute(
            "drop table if exists items",
            f"""create table items (
                id integer primary key, name varchar(40), stock bigint, price decimal(12,2), born date,
                is_new boolean, story text, {TYPES[self.kind]})""",
        )

    def execute(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    def insert(self, id, rng):
        values = {
            "id": id,
            "name": rng.choice(["'Zoë'", "'a,\"b\"'", "null"]),
            "stock": rng.choice([0, -5, 2**62]),
            "price": rng.choice(["12.50", "-0.01", "0", "9999999999.99", "null"]),
            "born": rng.choice(["'1959-02-28'", "'2026-01-05'", "null"]),
            "is_new": rng.choice(["true", "false", "null"]),
            "at": rng.choice(["'2026-01-05 10:00:00.123456'", "'1999-12-31 23:59:59'", "null"]),
            "seen": rng.choice(["'2026-01-05 10:00:00.5'", "null"]),
            "ratio": rng.choice(["0.1", "1e-12", "null"]),
            "doc": rng.choice(["""'{"a": [1, 2]}'""", "null"]),
        }
        if self.kind == "postgresql":
            values["free"] = rng.choice(["1.5", "100", "null"])
            if rng.random() < 0.3:
                values |= dict.fromkeys(("at", "born", "seen"), rng.choice(["'infinity'", "'-infinity'"]))
        values |= LARGE[self.kind] if rng.random() < 0.5 else {}
        return f"insert into items ({', '.join(values)}) values ({', '.join(map(str, values.values()))})"

    def fill(self, seed):
        rng = random.Random(seed)
        self.execute(*(self.insert(id, rng) for id in range(0, KEYS, 2)))

    def _statement(self, rng):
        id, other = rng.randrange(KEYS), rng.randrange(KEYS)
        update = f"update items set stock = {rng.randrange(1000)} where id = {id}"
        rename = f"update items set id = {other} where id = {id}"
        return rng.choice([self.insert(id, rng)] * 2 + [f"delete from items where id = {id}", rename] + [update] * 6)

    def _write(self, seed, stop):
        """Some transactions keep their locks for over a second, so that others wait past a tick of MySQL's clock."""
        rng = random.Random(seed)
        while not stop.is_set():
            with suppress(sa.exc.DBAPIError), self.engine.begin() as connection:  # a taken key, or a deadlock
                for _ in range(rng.randint(1, 3)):
                    connection.exec_driver_sql(self._statement(rng))
                time.sleep(1.2 if rng.random() < 0.05 else 0.02)

    @contextmanager
    def under_load(self, seed):
        stop = Event()
        writers = [Thread(target=self._write, args=[seed + number, stop]) for number in range(4)]
        for writer in writers:
            writer.start()
        try:
            yield
        finally:
            stop.set()
            for writer in writers:
                writer.join()

    @contextmanager
    def followed(self, folder, name, *, has_schema, is_flattened):
        """Debezium takes its first snapshot, and follows the log. Gives the file to which it writes."""
        url = self.url
        properties = {
            "database.hostname": url.host,
            "database.port": str(url.port),
            "database.user": url.username,
            "database.password": url.password,
            "converter.schemas.enable": str(has_schema).lower(),
            "skipped.operations": "none",
        }
        properties |= _connector(self.kind, name, url.database, server_id=100 + has_schema + is_flattened)
        if is_flattened:
            place = "lsn,source.sequence" if self.kind == "postgresql" else "file,pos,row"
            properties |= {
                "transforms": "unwrap",
                "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
                "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
                "transforms.unwrap.add.fields": f"op,source.ts_ms,{place}",
            }
        with debezium(folder, name, properties) as events:
            yield events

    def wait_for(self, *files):
        """Write one more row. Once Debezium has sent that, it has sent everything."""
        self.execute(f"insert into items (id) values ({(last := next(self.last_ids))})")

        def is_whole(events):
            return f'"id":{last},'.encode() in events and events.endswith(b"\n")

        wait_until(lambda: all(is_whole(file.read_bytes()) for file in files), 120, "Debezium's last event")


@contextmanager
def debezium(folder, name, properties):
    """Gives the file to which it writes, once that has its first event."""
    (events := folder / f"{name}.jsonl").touch()
    offsets = "org.apache.kafka.connect.storage.MemoryOffsetBackingStore"
    properties = properties | {"name": name, "topic.prefix": name, "offset.storage": offsets}
    command = [sys.executable, Path(__file__).with_name("connector.py"), json.dumps(properties), events]
    with (
        (folder / f"{name}.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process,
    ):
        try:
            wait_until(lambda: events.stat().st_size or process.poll(), 180, "Debezium's first event")
            assert process.poll() is None, (folder / f"{name}.log").read_text()
            yield events
        finally:
            process.kill()


def _connector(kind, name, database, server_id):
    if kind == "postgresql":
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": name,
            "publication.name": name,
        }
    return {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.server.id": str(server_id),
        "database.include.list": database,
        "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
    }
