"""How a step fails for a problem that its message explains in full."""

import sys

import dagster as dg


def is_at_command_line() -> bool:
    """Whether this is `dagster asset materialize`, `dagster job execute` or `dg launch`."""
    return sys.argv[1:2] in (["asset"], ["job"], ["launch"])


def failure(message: str) -> dg.Failure:
    """Trying the step again at once would not help, and at the command line a stack trace would bury the message."""
    if is_at_command_line():
        sys.tracebacklimit = 0
    return dg.Failure(message, allow_retries=False)
