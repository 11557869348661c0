"""Every step from an older format of the archive to today's. The stored files stay as they are.

A ledger is migrated in memory, and one commit makes that count. So a kill leaves the old ledger or the new one.
"""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from vault_assets.archive.deliveries import CLOCK_SKEW, Deliveries, Revision
from vault_assets.archive.ledger import FORMAT, Ledger, Verdict
from vault_assets.archive.paths import path_time, unpacked_path
from vault_assets.archive.unpacking import unpacked_checksum
from vault_assets.model.entities import Source

if TYPE_CHECKING:
    from vault_assets.archive.store import Archive

_LEAST_KEYS_TO_SHRINK = 20


class Evidence(Protocol):
    """What a migration needs to know of the rows. The archive itself reads none."""

    def is_readable(self, revision: Revision) -> bool: ...

    def is_sound(self, revision: Revision) -> bool:
        """Whether most of its rows are good, and a snapshot has keys that can all be read."""

    def count_keys(self, revision: Revision) -> int: ...

    def drops_most_keys(self, old: Revision, new: Revision) -> bool: ...

    def conclude_restarts(self, ledger: Ledger) -> None:
        """Enter each time at which the log of the loaded deliveries started again."""


def in_todays_shape(document: dict[str, Any]) -> dict[str, Any]:
    """Any ledger can be read this way, but it keeps its `format` until `migrate` has added what it lacks."""
    if document["format"] > 1:  # format 2 also noted the source keys of erased rows
        return {key: value for key, value in document.items() if key != "erased_keys"}
    entries = [entry | {"stored": {"sha256": entry["sha256"]}} for entry in document["entries"]]
    decisions, last = [], dict[int, str]()
    for decision in document["decisions"]:
        if (last.get(decision["entry"]), decision["action"]) == ("withdraw", "accept"):  # it meant both
            decisions.append(decision | {"action": "restore"})
        decisions.append(decision)
        last[decision["entry"]] = decision["action"]
    return {"format": 1, "entries": entries, "decisions": decisions}


def migrate(archive: "Archive", ledger: Ledger, source: Source, rows: Evidence, in_warehouse: Collection[int]) -> None:
    """Whatever the release of the older format had loaded stays loaded."""
    old_cache = archive.project.cache / "sources" / archive.folder.root.rpartition("/")[2]
    if ledger.format == 1:
        _describe_entries(archive, ledger)
        loaded = _loaded_as_cached(old_cache, ledger)
        if loaded is None:
            loaded = set(_loaded_by_old_rules(ledger, source, rows))
        _add_verdicts(ledger, {*loaded, *in_warehouse})
    # Up to format 2 the clock ordered a feed's rows, so a log that started again needed no record.
    rows.conclude_restarts(ledger)
    ledger.format = FORMAT
    if archive.writer.is_this_vault:
        archive.commit(ledger)
        for folder in (old_cache, archive.cache.folder / "parts"):
            shutil.rmtree(folder, ignore_errors=True)
        for path in archive.cache.folder.glob("*.json"):
            path.unlink()


def _describe_entries(archive: "Archive", ledger: Ledger) -> None:
    for entry in ledger.entries:
        if entry.time and entry.time.tzinfo:
            entry.is_dated = False
            with suppress(ValueError):
                entry.is_dated = path_time(entry.file) == entry.time
        if unpacked_path(entry.file) != entry.file:
            entry.unpacked_sha256 = unpacked_checksum(archive.files, entry.sha256, entry.file, entry.size)


def _add_verdicts(ledger: Ledger, loaded: Collection[int]) -> None:
    accepted_at = {each.entry: each.at for each in ledger.decisions if each.action == "accept"}
    for entry in (entry for entry in ledger.entries if entry.number in loaded):
        at = accepted_at.get(entry.number, entry.received_at)
        ledger.verdicts.append(Verdict(status="loaded", entries=[entry.number], at=at))


def _loaded_as_cached(folder: Path, ledger: Ledger) -> set[int] | None:
    """What that release's last review had loaded, if its cache is there and knows the whole ledger."""
    try:
        files = json.loads((folder / "details.json").read_bytes())["files"]
    except (FileNotFoundError, ValueError):
        return None
    is_current = [file["sha256"] for file in files] == [entry.sha256 for entry in ledger.entries]
    return {file["entry"] for file in files if file["status"] == "loaded"} if is_current else None


def _loaded_by_old_rules(ledger: Ledger, source: Source, rows: Evidence) -> Iterator[int]:
    """Format 1 judged a snapshot by its count of keys against the one before, and by nothing else around it."""
    deliveries, accepted, now, keys_before = Deliveries(source, ledger), ledger.accepted(), datetime.now(UTC), 0

    def passes(revision: Revision, replaced: Revision | None) -> bool:
        if not rows.is_readable(revision):
            return False
        if accepted >= revision.numbers:
            return True
        if revision.time - CLOCK_SKEW > now or not rows.is_sound(revision):
            return False
        if source.kind != "snapshot":
            return not (replaced and rows.drops_most_keys(replaced, revision))
        shrinks = (keys_before - rows.count_keys(revision)) / max(keys_before, 1)
        return keys_before < _LEAST_KEYS_TO_SHRINK or shrinks <= source.spec.max_shrink

    for time in deliveries.by_time:
        standing = None
        for revision in list(deliveries.revisions(time))[::-1]:
            if passes(revision, standing):
                standing = revision
                yield from revision.numbers
        keys_before = rows.count_keys(standing) if standing else keys_before
