"""Loaded files that are unlike the source's others. They need a look, but nothing is wrong enough to hold them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from vault_assets.archive.deliveries import Revision
from vault_assets.intake.typing.fields import undeclared_fields
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.errors import some

FAR = 5
"""An increment is unusual with this many times more rows than any before, or this many times fewer."""
_LEAST_ROWS = 50
_LEAST_DELIVERIES = 5
_MOST_OF_A_WEEK = timedelta(days=4)
_WEEK = timedelta(days=7)


def find_drift(typed: TypedFiles, loaded: Sequence[Revision], accepted: Collection[int]) -> dict[int, str]:
    """By entry, but for those that a person has accepted."""
    source, drift, known = typed.source, dict[int, str](), set[str]()
    delivered = [revision for revision in loaded if not revision.is_history]
    sizes = _Sizes(delivered[0].time) if delivered and source.kind != "snapshot" and source.spec.is_folder else None
    for revision in delivered:
        facts, entry = typed.facts_of(revision), revision.entries[-1]
        fields, rows = {name for each in facts for name in each.fields}, sum(each.rows for each in facts)
        causes = []
        if known and fields - known and (new := undeclared_fields(source, fields - known)):
            causes.append(f"it has the new column(s) {some(new)}, which vault.yml does not declare")
        known |= fields
        unusual = sizes.why_unusual(revision.time, rows) if sizes else None
        is_accepted = not revision.numbers.isdisjoint(accepted)
        if sizes and (is_accepted or not unusual):
            sizes.add(revision.time, rows)
        if (causes := [*causes, *filter(None, [unusual])]) and not is_accepted:
            drift[entry.number] = "; ".join(causes)
    return drift


@dataclass
class _Sizes:
    """The range of a source's increments so far. The first is left out, as it may be a full load."""

    first: datetime
    count: int = 0
    most: int = 0
    least: dict[bool, int] = field(default_factory=dict)
    """For weekends, and for other days."""

    def add(self, time: datetime, rows: int) -> None:
        if time > self.first:
            self.count, self.most = self.count + 1, max(self.most, rows)
            self.least[_is_weekend(time)] = min(self.least.get(_is_weekend(time), rows), rows)

    def why_unusual(self, time: datetime, rows: int) -> str | None:
        """A small one is judged only once each day of the week has been seen, as any of them may be the quiet one."""
        if self.count + 1 < _LEAST_DELIVERIES or time - self.first <= _MOST_OF_A_WEEK:
            return None
        if rows > max(FAR * self.most, _LEAST_ROWS):
            return f"it has {rows:,} rows, and the earlier deliveries had at most {self.most:,}"
        least = self.least.get(_is_weekend(time), 0)
        if time - self.first > _WEEK and least >= _LEAST_ROWS and rows * FAR < least:
            return f"it has {rows:,} rows, and the earlier deliveries of such days had at least {least:,}"
        return None


def _is_weekend(time: datetime) -> bool:
    return time.isoweekday() > 5
