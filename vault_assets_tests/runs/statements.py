"""Step in between the statements by which dbt changes a table or its log."""

import re
from unittest.mock import patch

from dbt.adapters.sql import SQLConnectionManager

_VERBS = "create (?:or replace )?table|truncate|drop table if exists|(insert|merge) into|delete from"
_WRITE = re.compile(rf"\s*(/\*.*?\*/)?\s*({_VERBS}) (\S+)")
_WORK_TABLE = re.compile(r'^"_\w+"$|_work"$')


def before_each_write(hook):
    """A patch that calls `hook(table, verb)`."""
    add_query = SQLConnectionManager.add_query

    def hooked(manager, sql, *arguments, **options):
        if (write := _WRITE.match(sql)) and not _WORK_TABLE.search(write[4]):
            hook(manager.get_thread_connection().name.rpartition(".")[2], write[2].split()[0])
        return add_query(manager, sql, *arguments, **options)

    return patch.object(SQLConnectionManager, "add_query", hooked)
