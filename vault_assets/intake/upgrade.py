"""Give a ledger of format 1 the verdicts that it lacks: what the release of that format had loaded stays loaded."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.ledger import FORMAT, Ledger, Verdict
from vault_assets.intake.deliveries import CLOCK_SKEW, Deliveries, Revision
from vault_assets.intake.guards import MIN_KEYS_TO_SHRINK, Guards, count_shared_keys
from vault_assets.intake.parts import Parts
from vault_assets.intake.sources.folder import unpacked_checksum
from vault_assets.intake.sources.paths import path_time, unpacked_path


def upgrade(ledger: Ledger, parts: Parts, in_warehouse: Collection[int]) -> None:
    """In memory. One commit then makes it count, so a kill leaves the old ledger or the new one."""
    for entry in ledger.entries:
        if entry.time and entry.time.tzinfo:
            entry.is_dated = False
            with suppress(ValueError):
                entry.is_dated = path_time(entry.file) == entry.time
        if unpacked_path(entry.file) != entry.file:
            entry.unpacked_sha256 = unpacked_checksum(parts.archive.files, entry.sha256, entry.file, entry.size)
    loaded = _as_cached(old_cache(parts), ledger)
    if loaded is None:
        loaded = set(_by_old_rules(ledger, parts))
    accepted_at = {each.entry: each.at for each in ledger.decisions if each.action == "accept"}
    for entry in ledger.entries:
        if entry.number in loaded or entry.number in in_warehouse:
            at = accepted_at.get(entry.number, entry.received_at)
            ledger.verdicts.append(Verdict(status="loaded", entries=[entry.number], at=at))
    ledger.format = FORMAT


def old_cache(parts: Parts) -> Path:
    return parts.archive.project.cache / "sources" / parts.archive.folder.root.rpartition("/")[2]


def _as_cached(folder: Path, ledger: Ledger) -> set[int] | None:
    """What that release's last review had loaded, if its cache is there and knows the whole ledger."""
    try:
        files = json.loads((folder / "details.json").read_bytes())["files"]
    except (FileNotFoundError, ValueError):
        return None
    is_current = [file["sha256"] for file in files] == [entry.sha256 for entry in ledger.entries]
    return {file["entry"] for file in files if file["status"] == "loaded"} if is_current else None


def _by_old_rules(ledger: Ledger, parts: Parts) -> Iterator[int]:
    """Format 1 judged a snapshot by its count of keys against the one before, and by nothing else around it."""
    source, accepted, now = parts.source, ledger.accepted(), datetime.now(UTC)
    deliveries = Deliveries(source, ledger)
    guards, keys_before = Guards(deliveries, parts), 0

    def keys(revision: Revision) -> int:
        shared = count_shared_keys(parts, revision) if source.kind == "snapshot" else 0
        return sum(facts.keys for facts in parts.facts_of(revision)) - shared

    def passes(revision: Revision, replaced: Revision | None) -> bool:
        if any(facts.unreadable for facts in parts.facts_of(revision)):
            return False
        if accepted >= revision.numbers:
            return True
        if revision.time - CLOCK_SKEW > now or guards.content(revision, revision.entries[0]):
            return False
        if source.kind == "snapshot":
            shrinks = (keys_before - keys(revision)) / max(keys_before, 1)
            return keys_before < MIN_KEYS_TO_SHRINK or shrinks <= source.spec.max_shrink
        gone = tuple(entry for entry in replaced.entries if entry.number not in revision.numbers) if replaced else ()
        dropped, total = guards.lacking_keys(Revision(revision.time, gone), revision) if gone else (0, 0)
        return dropped <= total / 2

    for time in deliveries.by_time:
        standing = None
        for revision in list(deliveries.revisions(time))[::-1]:
            if passes(revision, standing):
                standing = revision
                yield from revision.numbers
        keys_before = keys(standing) if standing else keys_before
