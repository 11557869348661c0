"""Input past a limit is refused, in a process whose memory and processor time are capped."""

import gzip
import os
import re
import resource
import subprocess
import sys
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from backports import zstd
from openpyxl import Workbook

from vault_assets_tests.harness import REPOSITORY
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_containers import avro, zipped

TAKE_IN = """
import sys
from pathlib import Path
from vault_assets_tests.intake.inbox import Inbox
print(Inbox(Path(sys.argv[1]), kind=sys.argv[2]).take().problem)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


@pytest.mark.slow
def test_files_past_the_limits_are_held(tmp_path):
    inbox = Inbox(tmp_path, kind="changes")
    inbox.drop("line.csv", "id,value\n1," + "x" * 3_000_000)
    inbox.drop("late_line.csv", "id,value\n" + "1,x\n" * 50 + "1," + "x" * 40_000_000)
    inbox.drop("columns.csv", "id,value," + ",".join(f"c{n}" for n in range(6000)))
    inbox.drop("bomb.csv.gz", gzip.compress(b"id,value\n") + gzip.compress(b"1,x\n" * 10**7) * 250)
    inbox.drop("deep.jsonl", '{"id": ' + "[" * 500_000)
    inbox.drop("document.json.gz", gzip.compress(b'{"rows": [\n') + gzip.compress(b'{"id": 1},\n' * 10**6) * 12)
    inbox.drop("bomb.csv.zst", zstd.compress(b"id,value\n") + zstd.compress(b"1,x\n" * 10**7) * 250)
    with ZipFile(inbox.drop("bomb.zip", ""), "w", ZIP_DEFLATED) as file, file.open("a.csv", "w") as member:
        member.writelines([b"id,value\n", *[b"1,x\n" * 10**7] * 6])
    inbox.drop("many.zip", zipped({f"{number}.csv": "" for number in range(1001)}))
    inbox.drop("large.xml.gz", gzip.compress(b"<r>") + gzip.compress(b"<a>1</a>" * 10**7) * 250)
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))
    inbox.drop("laughs.xml", f"<!DOCTYPE r [{entities}]><r>&e11;</r>")
    inbox.drop("bomb.avro", avro([{"id": "x" * 120_000_000}], "zstandard"))
    book = Workbook()
    book.active.append(["id", "value"])
    book.active["GA1000000"] = "far"
    book.save(inbox.drop("far.xlsx", ""))

    for path in (inbox.project.root / "landing/s").iterdir():
        os.utime(path, (0, 1767607200))
    done = subprocess.run(
        [sys.executable, "-c", TAKE_IN, tmp_path, "changes"],
        cwd=REPOSITORY,
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    held = dict(
        re.sub(r"\.? If the file is wrong.*", "", line).removeprefix("s/").split(" is held: ")
        for line in done.stdout.splitlines()
        if " is held: " in line
    )
    assert held == {
        "line.csv": "line 2: the line is longer than the limit of 2,000,000 bytes",
        "late_line.csv": "line 52: the line is longer than the limit of 2,000,000 bytes",
        "columns.csv": "it has more than the limit of 5,000 columns",
        "bomb.csv.gz": "it unpacks to more than the limit of 200 times its size",
        "bomb.csv.zst": "it unpacks to more than the limit of 200 times its size",
        "document.json.gz": "a JSON document is larger than the limit of 100,000,000 bytes",
        "bomb.zip": "it unpacks to more than the limit of 200 times its size",
        "many.zip": "it holds more than the limit of 1,000 data files",
        "large.xml.gz": "an XML document is larger than the limit of 100,000,000 bytes",
        "laughs.xml": "it declares entities, which are never resolved",
        "bomb.avro": "a block unpacks to more than the limit of 100,000,000 bytes",
        "deep.jsonl": "it is not valid JSON; is the file cut off?",
        "far.xlsx": "line 1000000: the sheet spans more than the limit of 50,000,000 cells",
    }, done.stderr


@pytest.mark.slow
def test_ten_thousand_parts_stay_within_the_memory_limit(tmp_path):
    inbox = Inbox(tmp_path)
    for number in range(10_000):
        inbox.drop(f"2026-01-01/part-{number}.csv", f"id,value\n{number},a\n")
    script = TAKE_IN + "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    environment = os.environ | {"VAULT_MEMORY_LIMIT": "1GB"}
    kilobytes = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path, "snapshot"], cwd=REPOSITORY, env=environment
    )
    assert int(kilobytes) < 1_000_000
    assert len(inbox.take().current()) == 10_000
