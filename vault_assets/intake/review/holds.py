"""A reason not to load a delivery. Each says what happened, and what to do about it."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from vault_assets.archive.deliveries import Deliveries
from vault_assets.archive.ledger import Entry


@dataclass(frozen=True)
class Hold:
    cause: str
    can_accept: bool = True
    is_suspect: bool = False
    """Whether it is held for what its rows show."""
    is_ignored: bool = False
    """Whether the delivery would change nothing, so that nobody needs to look at it."""
    restart: datetime | None = None
    """When the source's log seems to have started again."""


class Remedies:
    """Words the commands that a hold advises."""

    def __init__(self, deliveries: Deliveries) -> None:
        self.deliveries, self.source, self.latest = deliveries, deliveries.source, deliveries.ledger.latest()
        self.resend = "send it again" if self.source.spec.is_folder else "put the table right"

    def command(self, action: str, entry: Entry, options: str = "", *, by_number: bool = False) -> str:
        which = f" --entry {entry.number}" if by_number or self.latest[entry.file] is not entry else ""
        return f"`vault {action} {shlex.quote(f'{self.source.name}/{entry.file}')}{which}{options}`"

    def give_time(self, entry: Entry) -> str:
        return self.command("accept", entry, " --at TIME")

    def unreadable(self, entry: Entry, cause: str) -> Hold:
        if entry.number in self.deliveries.undated and self.source.kind != "snapshot":
            remedy = f"send its rows again, and run {self.command('withdraw', entry, by_number=True)}"
        else:
            remedy = f"send it again under its name, or run {self.command('withdraw', entry)}"
        return Hold(f"{_sentence(cause)} If the file is wrong, {remedy}", can_accept=False)

    def suspect(self, cause: str, entry: Entry, otherwise: str | None = None) -> Hold:
        remedy = f"If it is right, run {self.command('accept', entry)}; if not, {otherwise or self.resend}"
        return Hold(f"{_sentence(cause)} {remedy}", is_suspect=True)


def _sentence(cause: str) -> str:
    return cause if cause.endswith("?") else f"{cause}."
