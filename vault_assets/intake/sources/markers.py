"""Which landed files make one delivery, and what a marker such as _SUCCESS says about them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from vault_assets.archive.ledger import Entry
from vault_assets.archive.paths import natural_order
from vault_assets.archive.storage import Stat
from vault_assets.intake.sources.arrivals import Arrivals, Landed


class Group(NamedTuple):
    """What the files of one delivery share. An undated file without a marker stands alone, by its path."""

    time: datetime | None
    marker: str | None
    path: str | None


class Markers:
    def __init__(self, arrivals: Arrivals, present: Mapping[str, Stat]) -> None:
        self.arrivals, self.present, self.ledger = arrivals, present, arrivals.ledger
        self.source, self.name = arrivals.source, arrivals.source.spec.complete_when
        self.known: dict[str, Entry] = {}
        """The files in the folder that are archived already. The survey fills it."""

    def group(self, file: Landed) -> Group:
        candidates = (str(folder / self.name) for folder in PurePosixPath(file.path).parents) if self.name else ()
        marker = next((candidate for candidate in candidates if candidate in self.present), None)
        stands_alone = file.unclear or not (file.time or marker)
        return Group(file.time, marker, file.path if stands_alone else None)

    def waits_for(self, group: Group, files: list[Landed]) -> str | None:
        if self.name and not group.marker:
            return f"waiting for {self.name}"
        if group.marker and any(file.stat.modified > self.present[group.marker].modified for file in files):
            return f"waiting for {self.name} to be written again, as the one that is there is older"
        return None

    def renewed(self) -> set[Group]:
        """The groups of archived files whose marker has been written since it was last seen."""
        markers = (path for path in self.present if self.name and PurePosixPath(path).name == self.name)
        renewed = {path for path in markers if self.ledger.markers.get(path) != self.present[path].modified}
        return {group for group in self._known_by_group if group.marker in renewed} if renewed else set()

    def whole_folder(self, group: Group) -> str | None:
        """The marker's folder, if it holds one delivery and no other."""
        if not group.marker or group.path:
            return None
        folder = group.marker.removesuffix(self.name or "")
        if not group.time:
            return folder if self.source.kind == "snapshot" else None
        if patterns := self.source.spec.files:
            depth = folder.count("/")
            return folder if not any("{" in pattern.split("/", depth)[-1] for pattern in patterns) else None
        return folder if self.arrivals.path_time(folder) == group.time else None

    def enter_whole(self, group: Group, new: list[Landed]) -> None:
        """The files in the marker's folder are the delivery, those that have not changed included."""
        arrivals, known = self.arrivals, self._known_by_group.get(group, [])
        own = [file for file in known if file.path in arrivals.latest]
        parents = {PurePosixPath(file.path).parent for file in (*new, *own)}
        # A copy in a folder of its own, such as backup/, is no part.
        parts = [*new, *(file for file in known if not parents or PurePosixPath(file.path).parent in parents)]
        parts = list({file.content: file for file in parts[::-1]}.values())
        originals, not_before = list(map(arrivals.original_of, new)), None
        if all(originals):
            for file, original in zip(new, filter(None, originals), strict=True):
                arrivals.note_move(file, original)
                self.known[file.path] = original
            if not self._is_another_delivery(group, [self.known[file.path] for file in parts]):
                return
            not_before = datetime.fromtimestamp(self.present[group.marker or ""].modified, UTC)
        arrivals.enter(sorted(parts, key=lambda file: natural_order(file.path)), self.whole_folder(group), not_before)

    @cached_property
    def _known_by_group(self) -> dict[Group, list[Landed]]:
        groups: dict[Group, list[Landed]] = {}
        for path, entry in self.known.items():
            file = Landed.at(path, self.present[path], self.source)
            file.sha256, file.content, file.stored = entry.sha256, entry.content, entry.stored
            groups.setdefault(self.group(file), []).append(file)
        return groups

    def _is_another_delivery(self, group: Group, parts: list[Entry]) -> bool:
        """Whether archived files under a renewed marker are others than last time, or were held for lack of one."""
        if any(map(self.arrivals.was_held_alone, parts)):
            return True
        folder, last = self.whole_folder(group), max(parts, key=lambda entry: entry.number)
        last = next((entry for entry in self.ledger.entries[last.number :][::-1] if entry.whole_of == folder), last)
        fellows = (entry for entry in self.ledger.entries if entry.time == last.time)
        before = {entry.slot: entry.content for entry in fellows if last.whole_of is None or entry.batch >= last.batch}
        return group.marker in self.ledger.markers and set(before.values()) != {entry.content for entry in parts}
