"""The real Debezium in a process of its own: `python connector.py PROPERTIES FILE` appends each event to the file."""

import json
import sys
from pathlib import Path

from pydbzengine import BasePythonChangeHandler, DebeziumEngine


class Appender(BasePythonChangeHandler):
    def __init__(self, path):
        self.path = path

    def handleJsonBatch(self, records):
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(f"{record.value() or 'null'}\n" for record in records if self.is_change(record))

    def is_change(self, record):
        """Kafka would put the changes of the tables' definitions in another topic."""
        return str(record.destination()).count(".") == 2


if __name__ == "__main__":
    DebeziumEngine(properties=json.loads(sys.argv[1]), handler=Appender(Path(sys.argv[2]))).run()
