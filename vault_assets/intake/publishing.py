"""Review a source's ledger and publish the outcome as the Parquet files that dbt reads.

typed/rows/<source>/<definition>/<revision>.parquet    the rows of each loaded delivery
typed/rejects/<source>.parquet                         the refused rows
typed/deliveries/<source>.parquet                      each ledger entry; written last, and says what to load
"""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.ledger import Ledger
from vault_assets.intake.mirror import mirror
from vault_assets.intake.reading import Reader
from vault_assets.intake.repeated_events import find_repeated_events
from vault_assets.intake.review import Review
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.sources.paths import file_format
from vault_assets.intake.state import Details, FileState, Summary, details_file, review_token, summary_file
from vault_assets.model.entities import Source, sql_type
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.model.tables import DELIVERY_COLUMNS, REJECT_COLUMNS

LISTING_COLUMNS = {column.name: sql_type(column.type) for column in DELIVERY_COLUMNS} | {
    "definition": "varchar",
    "delivery": "varchar",
    "last_ldts": "timestamp(6)",
    "changed_at": "timestamp(6)",
}


def listing_file(project: Project, source: Source) -> Path:
    return project.typed / "deliveries" / f"{source.name}.parquet"


def is_reviewed(project: Project, source: Source, ledger: Ledger, summary: Summary, now: datetime) -> bool:
    return (
        summary.reviewed == review_token(project, source, ledger)
        and not (summary.recheck_at and summary.recheck_at <= now)
        and (bool(summary.blocked) or listing_file(project, source).exists())
    )


def publish(
    project: Project, source: Source, scratch: ScratchDb, log: Callable[[str], None]
) -> tuple[Summary, Details]:
    reader, now = Reader(project, source, scratch), datetime.now(UTC)
    ledger = reader.archive.ledger()
    summary, before = Summary.read(summary_file(project, source)), Details.read(details_file(project, source))
    is_whole = all((reader.folder / f"{revision}.parquet").exists() for revision in before.loaded)
    if is_reviewed(project, source, ledger, summary, now) and is_whole and before.definition == reader.definition:
        mirror(project, source.name, has_changed=False)
        return summary, before

    is_same_model = before.definition == reader.definition
    review = Review(reader, dict(before.facts) if is_same_model else {}, now, log)
    summary.blocked = None if is_same_model else _garbled_history(reader, before, ledger)
    if not summary.blocked:
        review.run(ledger)
        summary.blocked = None if is_same_model else _lost_history(source, before, review)
    summary.reviewed = review_token(project, source, ledger)
    summary.reviewed_at, summary.recheck_at = now, review.recheck_at
    if summary.blocked:
        return summary, before

    loaded = [revision.id for revision in review.loaded]
    changed_at = before.changed_at if loaded == before.loaded else _last_event(ledger)
    details = Details(definition=reader.definition, facts=review.facts, loaded=loaded, changed_at=changed_at)
    rejects = [reader.rejects_file(revision) for revision in review.loaded if review.facts[revision.id].rejected]
    if source.kind == "events" and loaded:
        rejects.append(find_repeated_events(reader, review.loaded, before.loaded if is_same_model else []))
    details.files = _file_states(ledger, review, rejects)
    _write_listing(project, review, details, rejects)
    details.write(details_file(project, source))
    _prune(reader, {*map(reader.rows_file, review.loaded), *rejects})
    mirror(project, source.name, has_changed=True)
    summary.newest_entry = max((file.entry for file in details.files if file.status == "loaded"), default=0)
    summary.rows_version = fingerprint(reader.definition, loaded)
    summary.audit_version = fingerprint(summary.rows_version, [file.model_dump() for file in details.files])
    return summary, details


def _last_event(ledger: Ledger) -> datetime | None:
    times = [entry.received_at for entry in ledger.entries] + [decision.at for decision in ledger.decisions]
    return max(times, default=None)


def _garbled_history(reader: Reader, before: Details, ledger: Ledger) -> str | None:
    """An encoding that is set for one odd file must not turn the Köln of those loaded before into KÃ¶ln."""
    source, withdrawn = reader.source, ledger.decided("withdraw")
    were_utf8 = {file.entry for file in before.files if file.is_utf8} - withdrawn
    for entry in ledger.entries:
        encoding = source.spec.format_of(entry.file).encoding
        if entry.number in were_utf8 and not encoding.startswith("utf-8") and not reader.is_ascii(entry):
            return (
                f"{source.name}/{entry.file} was loaded as UTF-8, and {encoding} would garble it. The source's tables "
                "stay as they are until `format_by_file` sets that encoding for the other files alone."
            )
    return None


def _lost_history(source: Source, before: Details, review: Review) -> str | None:
    """A changed model that cannot read a loaded file would erase its history, so the tables wait instead."""
    for file in before.files:
        if file.status == "loaded" and (hold := review.held.get(file.entry)):
            return (
                f"{source.name}/{file.file} was loaded, but the changed vault.yml would hold it: {hold.cause}. "
                "The source's tables stay as they are until the model fits the file, or the file is withdrawn."
            )
    return None


def _file_states(ledger: Ledger, review: Review, rejects: list[Path]) -> list[FileState]:
    reader = review.reader
    rejected = dict(
        reader.scratch.rows(f"select _entry, count(*) from {parquet(rejects)} group by all") if rejects else ()
    )
    loaded = {entry.number: revision.id for revision in review.loaded for entry in revision.entries}
    latest = {entry.number: revision.id for revision in review.latest for entry in revision.entries}
    accepted, withdrawn = ledger.decided("accept"), ledger.decided("withdraw")
    states = []
    for entry in ledger.entries:
        number = entry.number
        state = FileState(
            file=entry.file,
            entry=number,
            delivered_at=entry.delivered_at(reader.source.spec.timezone),
            received_at=entry.received_at,
            status="withdrawn" if number in withdrawn else "replaced",
            sha256=entry.sha256,
        )
        if number in loaded:
            state.status, state.delivery = "loaded", loaded[number]
            state.row_count, state.rejected_count = review.facts[loaded[number]].rows[number], rejected.get(number, 0)
            is_text = file_format(entry.file) in ("csv", "jsonl")
            state.is_utf8 = is_text and reader.source.spec.format_of(entry.file).encoding == "utf-8"
            state.can_accept = number in rejected and number not in accepted
        elif hold := review.held.get(number):
            facts = review.facts[latest[number]]
            state.status, state.cause, state.can_accept = "held", hold.cause, hold.can_accept
            state.row_count, state.rejected_count = facts.rows.get(number), facts.rejected.get(number)
        states.append(state)
    return states


def _write_listing(project: Project, review: Review, details: Details, rejects: list[Path]) -> None:
    reader = review.reader
    scratch, source = reader.scratch, reader.source
    shared = {"source": source.name, "definition": reader.definition, "changed_at": details.changed_at}
    rows = (
        file.model_dump() | shared | {"last_ldts": file.delivery and review.facts[file.delivery].last_ldts}
        for file in details.files
    )
    scratch.load("listing", LISTING_COLUMNS, ([row[column] for column in LISTING_COLUMNS] for row in rows))
    refused = f"select {', '.join(f'cast(null as {sql_type(c.type)}) as {c.name}' for c in REJECT_COLUMNS)} where false"
    if rejects:
        refused = f"""
            select source, file, entry, line, _reason as reason, text
            from {parquet(rejects)} join listing on entry = _entry order by entry, line"""
    scratch.save(refused, project.typed / "rejects" / f"{source.name}.parquet")
    scratch.save("from listing", listing_file(project, source))


def _prune(reader: Reader, needed: set[Path]) -> None:
    for folder in reader.folder.parent.glob("*"):
        if folder != reader.folder:
            shutil.rmtree(folder)
    for path in {*reader.folder.glob("*"), *reader.rejects_folder.glob("*")} - needed:
        path.unlink()
