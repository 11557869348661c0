"""A source's landing folder: what is new in it, and taking that into the archive. The folder is only ever read."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

from vault_assets.archive.cache import SourceCache
from vault_assets.archive.checksums import Checksums
from vault_assets.archive.ledger import Copy, Entry, Ledger
from vault_assets.archive.paths import FORMATS, file_format, is_passed_over, natural_order, series_of, unpacked_path
from vault_assets.archive.storage import Folder, Stat
from vault_assets.archive.unpacking import unpacked_checksum
from vault_assets.intake.sources.arrivals import Arrivals, Landed
from vault_assets.intake.sources.base import NOT_SEARCHED, Collecting, Finding
from vault_assets.intake.sources.markers import Group, Markers
from vault_assets.model.entities import Source
from vault_assets.model.errors import Unreadable, VaultError, hint
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

SETTLE_SECONDS = 3.0
GROWING = "still being written"


@dataclass
class Survey:
    present: dict[str, Stat]
    arrivals: Arrivals
    markers: Markers
    ready: dict[Group, list[Landed]] = field(default_factory=dict)
    """The new files. A group without any has a marker that was written again."""
    moved: list[tuple[Landed, Entry]] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """Files that cannot be archived, with the cause."""
    unmatched: list[str] = field(default_factory=list)

    def finding(self) -> Finding:
        paths = (
            path for group, files in self.ready.items() for path in [f.path for f in files] or [group.marker or ""]
        )
        ready = sorted(set(filter(None, paths)))
        token = fingerprint([(path, self.present[path]) for path in ready]) if ready else None
        return Finding(token, ready, self.waiting, self.refused, sorted(self.unmatched))


class LandedChecksums(Checksums):
    """Of each file's bytes, and of what they unpack to."""


class Unsearched(Checksums):
    """The settings under which a file could not be searched, and why. It is not tried again while both stay."""


class Landing:
    def __init__(self, project: Project, source: Source) -> None:
        self.source, self.marker = source, source.spec.complete_when
        self.folder, self.cache = Folder(project.landing_url) / source.name, SourceCache(project, source.name)
        self.checksums, self.unsearched = self.cache.read(LandedChecksums), self.cache.read(Unsearched)
        self.settings = fingerprint(source.declared.model_dump())
        self.copies: dict[str, Copy] = {}
        """The last stored copy for each file name, and for each kind of name."""

    def look(self, ledger: Ledger, now: datetime, *, remember: bool) -> Finding:
        survey = self.survey(ledger)
        if remember:
            self.checksums.save(self.cache, survey.present)
        return survey.finding()

    def survey(self, ledger: Ledger) -> Survey:
        """Sort the files. Only one that may be archived already is read, and only once."""
        present = self.folder.files()
        arrivals, groups = Arrivals(self.source, ledger, present), defaultdict[Group, list[Landed]](list)
        survey = Survey(present, arrivals, markers := Markers(arrivals, present))
        for path, stat in present.items():
            try:
                if file := self._new_file(path, stat, survey):
                    groups[markers.group(file)].append(file)
            except FileNotFoundError:
                continue
            except (ValueError, OSError) as error:
                survey.refused[path.encode(errors="replace").decode()] = getattr(error, "strerror", None) or str(error)
        for group in markers.renewed():
            groups.setdefault(group, [])
        causes = {group: cause for group, files in groups.items() if (cause := _waits_for(markers, group, files))}
        for group, file in ((group, file) for group, files in groups.items() for file in files):
            if (tried := self.unsearched.of(file.path, file.stat)) and tried[0] == self.settings:
                survey.refused[file.path], causes[group] = tried[1], f"{file.path!r} of the same delivery is held"
        by_time: dict[datetime | None, str] = {group.time: cause for group, cause in causes.items() if group.time}
        for group, files in groups.items():
            if cause := causes.get(group) or by_time.get(group.time):
                survey.waiting |= {file.path: cause for file in files if file.path not in survey.refused}
            else:
                survey.ready[group] = files
        return survey

    def collect(self, into: Collecting) -> Finding:
        """Archive the files that are ready, and commit them to the ledger as one batch."""
        ledger = into.ledger
        survey, before = self.survey(ledger), (len(ledger.entries), len(ledger.moves), dict(ledger.markers))
        if growing := [survey.present[path] for path, cause in survey.waiting.items() if cause == GROWING]:
            time.sleep(min(SETTLE_SECONDS, max(map(_seconds_to_settle, growing)) + 0.01))
            survey = self.survey(ledger)
        for file, original in survey.moved:
            survey.arrivals.note_move(file, original)
        names = ((entry.file.rpartition("/")[2], entry.stored) for entry in ledger.entries if survey.ready)
        self.copies = {key: stored for name, stored in names for key in (name, series_of(name))}
        groups = sorted(survey.ready, key=lambda group: _order(survey.ready[group]))
        copied = {group for group in groups if self._copy(survey.ready[group], survey, into)}
        after, unsettled = self.folder.files() if copied else survey.present, set[str | None]()
        for group in groups:
            if group in copied and all(after.get(file.path) == file.stat for file in survey.ready[group]):
                self._enter(group, survey)
            else:
                survey.waiting |= {
                    file.path: GROWING for file in survey.ready[group] if file.path in after.keys() - survey.refused
                }
                unsettled.add(group.marker)
        seen = {group.marker for group in survey.ready} - unsettled
        ledger.markers |= {marker: survey.present[marker].modified for marker in seen if marker}
        if before != (len(ledger.entries), len(ledger.moves), ledger.markers):
            into.archive.commit(ledger)
        self.checksums.save(self.cache, survey.present)
        self.unsearched.save(self.cache, survey.present)
        return replace(survey, ready={}).finding()

    def _checksums(self, path: str, stat: Stat, sha256: str | None = None) -> list[str]:
        sha256 = sha256 or self.folder.checksum(path)
        is_packed = unpacked_path(path) != path
        return [sha256, (is_packed and unpacked_checksum(self.folder, path, path, stat.size)) or sha256]

    def _new_file(self, path: str, stat: Stat, survey: Survey) -> Landed | None:
        arrivals, checksums = survey.arrivals, self.checksums.of(path, stat)
        if not checksums:
            if is_passed_over(path) or PurePosixPath(path).name == self.marker:
                return None
            is_settled = path in arrivals.latest or _seconds_to_settle(stat) <= 0
            if is_settled and arrivals.may_be_archived(path, stat):
                checksums = self.checksums.note(path, stat, self._checksums(path, stat))
        if checksums and (entry := arrivals.known_entry(path, checksums[0])):
            survey.markers.known[path] = entry
            return None
        file = Landed.at(path, stat, self.source)
        file.sha256, file.content = checksums or ("", "")
        if checksums and path.isprintable() and (original := arrivals.original_of(file)):
            survey.moved.append((file, original))
            survey.markers.known[path] = original
        elif file.is_unmatched:
            survey.unmatched.append(path.encode(errors="replace").decode())
        elif not path.isprintable():
            raise ValueError("its name holds a character that cannot be printed; rename it")
        elif not file_format(path):
            raise ValueError(f"not a known format; save it as {', '.join(FORMATS)}, or remove it")
        else:
            return file
        return None

    def _copy(self, files: list[Landed], survey: Survey, into: Collecting) -> bool:
        for file in files:
            try:
                with self.folder.open(file.path) as content, into.scratch.tidying():
                    like = self._like(file)
                    file.stored, sha256 = into.archive.keep(content, file.path, into.scratch.folder, like, into.strip)
                if (earlier := survey.arrivals.may_continue(file)) and self._begins_with(file, earlier):
                    file.continues = earlier.number
                name = file.path.rpartition("/")[2]
                self.copies |= dict.fromkeys((name, series_of(name)), file.stored)
                checksums = (
                    [sha256, file.content] if sha256 == file.sha256 else self._checksums(file.path, file.stat, sha256)
                )
            except Unreadable as error:
                survey.refused[file.path] = cause = f"{NOT_SEARCHED}: {error}"
                self.unsearched.note(file.path, file.stat, [self.settings, cause])
                return False
            except (FileNotFoundError, PermissionError) as error:
                if isinstance(error, PermissionError):
                    survey.refused[file.path] = error.strerror or "permission denied"
                return False
            file.sha256, file.content = checksums
        return True

    def _begins_with(self, file: Landed, earlier: Entry) -> bool:
        return self.folder.checksum(file.path, earlier.size) == earlier.sha256

    def _like(self, file: Landed) -> Copy | None:
        """A snapshot mostly repeats the last file of its name, or of its kind of name."""
        name = file.path.rpartition("/")[2]
        return self.copies.get(name) or self.copies.get(series_of(name)) if self.source.kind == "snapshot" else None

    def _enter(self, group: Group, survey: Survey) -> None:
        arrivals, files = survey.arrivals, sorted(survey.ready[group], key=lambda file: _order([file]))
        for file in files:
            self.checksums.note(file.path, file.stat, [file.sha256, file.content])
        if survey.markers.whole_folder(group) is not None:
            survey.markers.enter_whole(group, files)
            return
        together = []
        for file in files:
            if original := arrivals.original_of(file):
                arrivals.note_move(file, original)
            elif group.time:
                arrivals.enter([file])
            else:
                together.append(file)
        if together:
            arrivals.enter(together)


def unclaimed(project: Project, sources: Collection[str]) -> dict[str, str]:
    """The files and folders at the top of the landing folder that no source reads, each with a word of advice."""
    try:
        names = sorted(name for name in Folder(project.landing_url).top() if not is_passed_over(name))
    except (OSError, VaultError):  # there is none yet, or each source reports the cause
        return {}
    folders = [name[:-1] for name in names if name.endswith("/") and name[:-1] not in sources]
    advice = {f"{folder}/": f"no source has this name{hint(folder, sources)}" for folder in folders}
    return advice | dict.fromkeys(filter(file_format, names), "move it into its source's folder")


def _waits_for(markers: Markers, group: Group, files: list[Landed]) -> str | None:
    is_growing = any(_seconds_to_settle(file.stat) > 0 for file in files)
    return markers.waits_for(group, files) or (GROWING if is_growing else None)


def _order(files: list[Landed]) -> tuple[object, ...]:
    """An original comes before its copies, which are younger, deeper or longer."""
    if not files:
        return ()
    path = min((file.path for file in files), key=len)
    return 0 if files[0].time else files[0].stat.modified, path.count("/"), len(path), natural_order(path)


def _seconds_to_settle(stat: Stat) -> float:
    return min(stat.modified, stat.changed) + SETTLE_SECONDS - time.time()
