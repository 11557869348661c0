"""The real Debezium follows a MongoDB collection."""

import time
from datetime import datetime
from decimal import Decimal
from importlib.util import find_spec

import pytest

from vault_assets_tests.debezium.shop import debezium
from vault_assets_tests.harness import need
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.servers import mongodb, wait_until

pytestmark = pytest.mark.slow

COLUMNS = """id: {type: text, header: _id}, n: integer, price: 'decimal(30,2)', at: timestamp,
    city: {type: text, header: address.city}, tags: text"""
AT = datetime(1969, 7, 20, 20, 17, 40, 5000)


def test_the_current_copy_equals_the_collection(tmp_path):
    need(find_spec("pydbzengine") and find_spec("pymongo"), "pydbzengine, Java and pymongo")
    from bson import Decimal128, Int64

    with mongodb() as (url, client):
        items = client.shop.create_collection("items", changeStreamPreAndPostImages={"enabled": True})

        def insert(n):
            values = {"n": Int64(n), "price": Decimal128("12345678901234567890.50"), "at": AT, "tags": [Int64(n), "a"]}
            return items.insert_one(values | {"address": {"city": 'Ely {"$date": 1}'}}).inserted_id

        first, second = insert(1), insert(2)
        properties = {
            "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
            "mongodb.connection.string": url,
            "capture.mode": "change_streams_update_full_with_pre_image",
            "converter.schemas.enable": "true",
        }
        with debezium(tmp_path, "mongo", properties) as events:
            time.sleep(3)
            for n in range(3, 9):
                items.update_one({"_id": first}, {"$set": {"n": n}})
            items.delete_one({"_id": second})
            last = insert(2**60)
            wait_until(lambda: str(last) in (text := events.read_text()) and text.endswith("\n"), 120, "the last event")
    inbox, lines = (
        Inbox(tmp_path / "vault", COLUMNS, "changes", settings="feed: debezium"),
        events.read_text().splitlines(),
    )
    inbox.take({f"items+0+{number:010}.json": line for number, line in reversed(list(enumerate(lines)))})
    assert (inbox.problem, inbox.rejects()) == ("", [])
    price, city = Decimal("12345678901234567890.50"), 'Ely {"$date": 1}'
    assert inbox.current('id, n, price, "at", city, tags') == [
        (str(first), 8, price, AT, city, '[1,"a"]'),
        (str(last), 2**60, price, AT, city, f'[{2**60},"a"]'),
    ]
