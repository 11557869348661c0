"""Servers for the tests, on the loopback address."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from vault_assets_tests.harness import BIN, need

PASSWORD = "s3cret-Pa55"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


@contextmanager
def postgres(settings=""):
    """The URL of a new PostgreSQL server."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    need(found[0], "PostgreSQL's server programs")
    programs, [port] = Path(found[0]).parent, free_ports(1)
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        call("initdb", "--username=crm", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F {settings}")
        try:
            yield f"postgresql://crm:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def pgbouncer(url):
    """The URL of a pooler in transaction mode, whose clients all share one session of that server."""
    program, parts, [port] = shutil.which("pgbouncer", path="/usr/sbin:/usr/bin"), urlsplit(url), free_ports(1)
    need(program, "PgBouncer")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder) / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={parts.port} user=crm password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        user = "postgres" if os.geteuid() == 0 else None
        with subprocess.Popen([program, settings], user=user, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield url.replace(f":{parts.port}/", f":{port}/")
            finally:
                process.kill()


def as_variables(url):
    parts = urlsplit(url)
    return {
        "PGHOST": parts.hostname,
        "PGPORT": str(parts.port),
        "PGDATABASE": parts.path[1:],
        "PGUSER": parts.username,
        "PGPASSWORD": parts.password,
    }


@contextmanager
def dagster_dev(vault, program="dagster", *arguments):
    """The URL of `dagster dev`, with its daemon."""
    [port] = free_ports(1)
    url, command = f"http://127.0.0.1:{port}", [BIN / program, "dev", "--port", str(port), *arguments]

    def answers():
        with suppress(OSError):
            return urlopen(f"{url}/server_info").status == 200

    with (vault.folder / "dagster.log").open("w") as log:
        options = {"cwd": vault.folder, "env": os.environ | vault.environment, "stdout": log, "stderr": log}
        server = subprocess.Popen(command, start_new_session=True, **options)
    try:
        wait_until(answers, 180, "the web server")
        yield url
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def ask_trino(sql):
    from trino.dbapi import connect

    with connect(host=os.environ["TRINO_HOST"], port=int(os.environ["TRINO_PORT"]), user="test") as connection:
        return connection.cursor().execute(sql).fetchall()


def wait_for_workers(count):
    def are_there():
        with suppress(Exception):  # the coordinator is still starting, or still counts on a lost worker
            return len(ask_trino("select * from system.runtime.nodes where state = 'active'")) == count + 1

    wait_until(are_there, 240, f"{count} Trino worker(s)")


@contextmanager
def mariadb():
    """The URL of a new MariaDB server."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    need(server, "MariaDB's server programs")
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
        subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        (Path(folder) / "init.sql").write_text(
            f"create database crm;\ngrant all on *.* to crm@'127.0.0.1' identified by '{PASSWORD}' with grant option;\n"
        )
        options = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--skip-name-resolve"]
        command = [server, *common, *options, f"--init-file={folder}/init.sql"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("ready for connections" in line for line in process.stderr)
                yield f"mysql://crm:{PASSWORD}@127.0.0.1:{port}/crm"
            finally:
                process.kill()


@contextmanager
def mysql():
    """The URL of a new MySQL server that writes a binary log. MYSQL_PROGRAMS names the folder with `mysqld`."""
    server = shutil.which("mysqld", path=os.environ.get("MYSQL_PROGRAMS", ""))
    need(server, "MySQL's server, in MYSQL_PROGRAMS")
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        common = [server, "--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        (Path(folder) / "init.sql").write_text(
            f"create database crm;\ncreate user crm@'127.0.0.1' identified by '{PASSWORD}';\n"
            "grant all on *.* to crm@'127.0.0.1';\n"
        )
        options = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--skip-name-resolve"]
        options += ["--mysqlx=0", "--default-time-zone=+00:00", "--sync-binlog=0", f"--log-error={folder}/log.err"]
        log = Path(folder) / "log.err"
        with subprocess.Popen([*common, *options, f"--init-file={folder}/init.sql"]) as process:
            try:
                wait_until(lambda: log.exists() and "ready for connections" in log.read_text(), 120, "MySQL")
                yield f"mysql://crm:{PASSWORD}@127.0.0.1:{port}/crm"
            finally:
                process.kill()


@contextmanager
def mongodb():
    """The URL of a new MongoDB replica set, and a client. MONGODB_PROGRAMS names the folder with `mongod`."""
    from pymongo import MongoClient

    server = shutil.which("mongod", path=os.environ.get("MONGODB_PROGRAMS", ""))
    need(server, "MongoDB's server, in MONGODB_PROGRAMS")
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--dbpath={folder}", f"--port={port}", "--bind_ip=127.0.0.1", "--replSet=set", "--nounixsocket"]
        with subprocess.Popen([server, *options], stdout=subprocess.DEVNULL) as process:
            try:
                with MongoClient("127.0.0.1", port, directConnection=True) as client:
                    members = [{"_id": 0, "host": f"127.0.0.1:{port}"}]
                    client.admin.command("replSetInitiate", {"_id": "set", "members": members})
                    wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], 60, "MongoDB")
                    yield f"mongodb://127.0.0.1:{port}/?replicaSet=set", client
            finally:
                process.kill()
