"""What typing a file showed. The review and the export work from this, and read rows only where it calls for that."""

from datetime import datetime

from pydantic import BaseModel

from vault_assets.model.entities import Column
from vault_assets.model.sources import fold_header


class Facts(BaseModel):
    unreadable: str | None = None
    has_unclear_days: bool = False
    """Whether it is unreadable for want of the order of day and month."""
    doubt: str | None = None
    """Why the file might be meant otherwise than it was read, and the setting that says."""
    shown: list[str] = []
    """The readings that its values show, such as `day_first`."""
    ends_mid_line: bool = False
    is_plain: bool = False
    """Whether each line is a good row that could be typed without the others, and a snapshot's has its own key."""

    rows: int = 0
    rows_with_values: int = 0
    """Those that are no deletions, truncations or messages."""
    rejected: int = 0
    passed_over: int = 0
    keys: int = 0
    """The rows in the typed file. For a snapshot that is its keys, those of rejected rows included."""
    ragged: int = 0
    truncations: int = 0
    renames: int = 0
    """The rows that change a key, and keep some of the previous key's values."""
    in_repeated_hour: int = 0
    """The rows whose time or key is a local time that the clocks show twice."""
    has_key_twice_in_that_hour: bool = False
    has_equal_events: bool = False
    """Whether it has equal rows, while its key is all of its columns."""
    fields: dict[str, int] = {}
    """By folded header, the rows that have the field, declared or not."""
    filled: dict[str, int] = {}
    """By column, the good rows that have a value."""
    first_reject: str | None = None
    unreadable_key: str | None = None

    first_ldts: datetime | None = None
    last_ldts: datetime | None = None
    first_place: str | None = None
    last_place: str | None = None
    """The least and the greatest `position`, or value of `within`, as text that sorts."""
    key_range: tuple[tuple[int, str], tuple[int, str]] | None = None
    """Of events: the least and the greatest key, by the length of its text and then by the text."""
    is_in_order: bool = True
    """Whether neither the time nor the position goes back from one line to the next."""
    first_reads: dict[str, datetime] = {}
    """The position and the time of each snapshot with which a connector started."""
    opens_stream: bool = False

    def has_field(self, column: Column) -> bool:
        return any(self.fields.get(fold_header(header)) for header in column.headers)
