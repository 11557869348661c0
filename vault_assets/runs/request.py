"""What a run is asked to do."""

from collections.abc import Set
from dataclasses import dataclass

from vault_assets.engines.base import Log


@dataclass
class Request:
    selected: set[str]
    """Sources, models and tests."""
    log: Log
    warn: Log
    only_due: bool = False
    """Whether to leave alone all that seems up to date. Otherwise the run also builds what the plan cannot see into."""
    is_planned: bool = False
    """Whether a plan asked for it, and has looked at the user's dbt sources already."""
    full_refresh: bool = False
    run_id: str | None = None
    selectable_tests: Set[str] = frozenset()
    """These run only if they are selected. Any other test of the user's runs with the models that it concerns."""
