"""What the rows of loaded deliveries show, for the times when they were loaded under other rules."""

from vault_assets.archive.deliveries import Deliveries, Revision
from vault_assets.archive.ledger import Ledger
from vault_assets.intake.review.content import ContentGuards
from vault_assets.intake.review.holds import Remedies
from vault_assets.intake.review.row_order import OrderGuards
from vault_assets.intake.typing.files import TypedFiles


class RowEvidence:
    """The answers to a migration's questions; see `Evidence` in archive/migration.py."""

    def __init__(self, typed: TypedFiles) -> None:
        self.typed, self.guards = typed, ContentGuards(typed, Remedies(Deliveries(typed.source, typed.ledger)))

    def is_readable(self, revision: Revision) -> bool:
        return not any(facts.unreadable for facts in self.typed.facts_of(revision))

    def is_sound(self, revision: Revision) -> bool:
        return not self.guards.unsound(revision, revision.entries[0])

    def count_keys(self, revision: Revision) -> int:
        return self.guards.count_keys(revision)

    def drops_most_keys(self, old: Revision, new: Revision) -> bool:
        dropped, total = self.guards.dropped_keys(old, new)
        return dropped > total / 2

    def conclude_restarts(self, ledger: Ledger) -> None:
        if not self.typed.source.position:
            return
        deliveries, earlier = Deliveries(self.typed.source, ledger), list[Revision]()
        guards = OrderGuards(deliveries, self.typed, self.guards.remedies)
        for revision in filter(self.is_readable, deliveries.loaded.values()):
            while restart := guards.find_restart(revision, earlier):
                entry = revision.entries[-1]
                ledger.conclude("restart", entry, restart.isoformat(), at=entry.received_at)
                guards = OrderGuards(deliveries, self.typed, self.guards.remedies)
                for each in earlier:
                    guards.note_loaded(each)
            guards.note_loaded(revision)
            earlier.append(revision)
