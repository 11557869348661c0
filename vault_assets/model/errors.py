"""Errors that a user can mend, shown as a message without a traceback."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class VaultError(Exception):
    """Something that the user can mend. The message says where and why."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class Unreadable(Exception):
    """A file cannot be loaded as it is. The cause never quotes a row's values."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)


def hint(name: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest valid one, or else the choices."""
    by_folded = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower()[:200], by_folded, n=1, cutoff=0.5):
        return f"; did you mean {by_folded[nearest[0]]!r}?"
    if not by_folded:
        return "; none is defined"
    choices = list(by_folded.values())
    return f"; choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}"


def without_credentials(text: str) -> str:
    """URLs in the text lose their user, password and query, which may hold a token."""
    return re.sub(r"(?<=://)([^\s?]*)\?\S*", r"\1", re.sub(r"(?<=://)\S*@", "", text))


def some(names: Collection[str], shown: int = 5) -> str:
    """The first few names, for a message."""
    first = ", ".join(sorted(names)[:shown])
    return f"{first} and {len(names) - shown} more" if len(names) > shown else first


def masked(message: str) -> str:
    """A database's message without what it may quote from a row: text in quotes or after `=`, and numbers."""
    quoted = r"""(?s)(?<!\w)'.*'|".*"|(?<!\w)['"].*|(?<==)\(.*\)|(?<![\w.(,])[-+]?\d[\w.:+-]*"""
    return re.sub(quoted, "***", message)
