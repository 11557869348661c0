"""Notice change in the user's own dbt sources."""

import json
from datetime import datetime, timedelta
from typing import Any

from vault_assets.engines.warehouse import Warehouse
from vault_assets.model.errors import VaultError
from vault_assets.runs.graph import Graph
from vault_assets.runs.progress import Progress
from vault_assets.runs.runner import invoke, logged_value

PROBE_EVERY = timedelta(seconds=60)


def is_probe_due(graph: Graph, warehouse: Warehouse, progress: Progress, now: datetime) -> bool:
    """A probe opens the warehouse, so it waits for a write to the file, or else for a minute to pass."""
    if not graph.probed_sources:
        return False
    probed = progress.probed
    return not probed or probed[0] + PROBE_EVERY <= now or probed[1] != warehouse.file_state()


def probe(graph: Graph, warehouse: Warehouse, progress: Progress, now: datetime) -> None:
    """The caller holds the vault's lock."""
    waiting, errors = list(graph.probed_sources), []
    progress.probe_errors = {}

    def on_event(event: Any) -> None:
        if value := logged_value(event, "vault_probe"):
            progress.probes[waiting.pop(0)] = value
        elif event.info.level == "error":
            errors.append(event.info.msg)

    while waiting:
        arguments = ["run-operation", "vault_probe_sources", "--args", json.dumps({"ids": waiting})]
        try:
            invoke(graph.project, [*arguments, "--no-write-json", "--log-level=none"], on_event)
        except VaultError as error:
            errors.append(str(error))
        if waiting:  # the macro stopped at this one
            progress.probe_errors[waiting.pop(0)] = " ".join(" ".join(errors[:1]).split())[:300]
            errors.clear()
    progress.probed = now, warehouse.file_state()
