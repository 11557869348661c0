"""A source's landing folder: what is new in it, and taking that into the archive. The folder is only ever read."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath

from vault_assets.archive.checksums import Checksums
from vault_assets.archive.ledger import Ledger
from vault_assets.archive.storage import Folder, Stat
from vault_assets.archive.store import Archive
from vault_assets.intake.sources.paths import FORMATS, file_format, is_passed_over, path_time
from vault_assets.model.entities import Source
from vault_assets.model.errors import hint
from vault_assets.model.project import Project

SETTLE_SECONDS = 3.0
GROWING = "still being written"
_TICK = timedelta(microseconds=1)

Group = datetime | str
"""What a delivery's files share: the time in their paths, or else their marker's folder or their own name."""


@dataclass
class Survey:
    present: dict[str, Stat]
    ready: dict[Group, list[str]] = field(default_factory=dict)
    waiting: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """Files that cannot become a delivery under their name, with the cause."""


class Landing:
    def __init__(self, project: Project, source: Source) -> None:
        self.source = source
        self.folder = Folder(project.landing_url) / source.name
        self.checksums = Checksums(self.folder, project.cache / "sources" / source.name / "landing.json")

    def survey(self, ledger: Ledger) -> Survey:
        """Sort the new files. Only a known file that was written to, and kept its size, is read."""
        survey, latest = Survey(self.folder.files()), ledger.latest()
        groups: dict[Group, list[str]] = defaultdict(list)
        for name, stat in sorted(survey.present.items()):
            try:
                known = latest.get(name)
                if known and known.size == stat.size and known.sha256 == self.checksums.of(name, stat):
                    continue
                if not is_passed_over(name) and PurePosixPath(name).name != self.source.spec.complete_when:
                    groups[self._group(name, survey)].append(name)
            except FileNotFoundError:
                continue
            except (ValueError, OSError) as error:
                survey.refused[name.encode(errors="replace").decode()] = getattr(error, "strerror", None) or str(error)
        for group, names in groups.items():
            if cause := self._waits_for(names, survey):
                survey.waiting |= dict.fromkeys(names, cause)
            else:
                survey.ready[group] = names
        return survey

    def take_in(self, archive: Archive, scratch: Path) -> Survey:
        """Archive the files that are ready, and commit them to the ledger as one batch."""
        ledger = archive.ledger()
        survey = self.survey(ledger)
        if growing := [survey.present[name] for name, cause in survey.waiting.items() if cause == GROWING]:
            time.sleep(min(SETTLE_SECONDS, max(map(_seconds_to_settle, growing)) + 0.01))
            survey = self.survey(ledger)
        copied = {group: self._copy(group, names, survey, archive, scratch) for group, names in survey.ready.items()}
        after = self.folder.files() if copied else survey.present
        whole = {}
        for group, checksums in copied.items():
            if all(after.get(name) == survey.present[name] for name in checksums):
                whole[group] = checksums
            else:
                survey.waiting |= dict.fromkeys(checksums, GROWING)
        if any(whole.values()):
            self._enter(whole, survey, ledger)
            archive.commit(ledger)
            archive.trust(sha256 for checksums in whole.values() for sha256 in checksums.values())
        self.checksums.save(survey.present)
        return survey

    def _group(self, name: str, survey: Survey) -> Group:
        if not name.isprintable():
            raise ValueError("its name holds a character that cannot be printed; rename it")
        if not file_format(name):
            raise ValueError(f"not a known format; save it as {', '.join(FORMATS)}, or remove it")
        return path_time(name) or self._marker(name, survey) or name

    def _marker(self, name: str, survey: Survey) -> str | None:
        marker = self.source.spec.complete_when
        candidates = (str(folder / marker) for folder in PurePosixPath(name).parents) if marker else ()
        return next((candidate for candidate in candidates if candidate in survey.present), None)

    def _waits_for(self, names: list[str], survey: Survey) -> str | None:
        marker = self.source.spec.complete_when
        if marker and not all(self._marker(name, survey) for name in names):
            return f"waiting for {marker}"
        return GROWING if any(_seconds_to_settle(survey.present[name]) > 0 for name in names) else None

    def _copy(self, group: Group, names: list[str], survey: Survey, archive: Archive, scratch: Path) -> dict[str, str]:
        if self.source.kind == "snapshot" and isinstance(group, str) and group not in names:
            # An undated snapshot under a marker is the whole folder, with the parts that did not change.
            usable = (name for name in survey.present if file_format(name) and not is_passed_over(name))
            names = sorted(name for name in usable if name not in survey.refused and self._group(name, survey) == group)
        checksums = {}
        for name in names:
            try:
                with (scratch / "copy").open("wb") as copy:
                    checksums[name] = self.folder.checksum(name, copy)
            except (FileNotFoundError, PermissionError) as error:
                if isinstance(error, PermissionError):
                    survey.refused[name] = error.strerror or "permission denied"
                return {}
            archive.keep(scratch / "copy", checksums[name])
        return checksums

    def _enter(self, groups: dict[Group, dict[str, str]], survey: Survey, ledger: Ledger) -> None:
        zone, now, latest = self.source.spec.timezone, datetime.now(UTC), ledger.latest()
        batch = ledger.next_batch()
        taken = {entry.delivered_at(zone) for entry in ledger.entries}
        for group, checksums in groups.items():
            if not checksums:
                continue
            moment = group
            if isinstance(moment, str):
                modified = max(survey.present[name].modified for name in checksums)
                earlier = (latest[name].delivered_at(zone) + _TICK for name in checksums if name in latest)
                moment = max([datetime.fromtimestamp(modified, UTC), *earlier])
                while moment in taken:
                    moment += _TICK
                taken.add(moment)
            for name, sha256 in checksums.items():
                self.checksums.note(name, survey.present[name], sha256)
            ledger.add({name: (sha, survey.present[name].size) for name, sha in checksums.items()}, moment, batch, now)


def unclaimed(project: Project, sources: Collection[str]) -> dict[str, str]:
    """The files and folders at the top of the landing folder that no source reads, each with a word of advice."""
    try:
        names = sorted(name for name in Folder(project.landing_url).top() if not is_passed_over(name))
    except OSError:  # there is none yet, or each source reports the cause
        return {}
    folders = [name[:-1] for name in names if name.endswith("/") and name[:-1] not in sources]
    advice = {f"{folder}/": f"no source has this name{hint(folder, sources)}" for folder in folders}
    return advice | dict.fromkeys(filter(file_format, names), "move it into its source's folder")


def _seconds_to_settle(stat: Stat) -> float:
    return min(stat.modified, stat.changed) + SETTLE_SECONDS - time.time()
