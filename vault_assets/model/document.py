"""YAML text to plain data that remembers its lines.

Every scalar stays text, so `no`, `on` and `007` mean what was typed. The schema gives them their types.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml

from vault_assets.model.errors import VaultError, hint

MAX_BYTES = 2_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 20

T = TypeVar("T")
Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Place:
    """A spot in the document, to which a mistake is pinned."""

    main_file: str
    lines: Mapping[Steps, int]
    steps: Steps = ()
    included: Mapping[Steps, str] = field(default_factory=dict)
    """The file of each entry that is not in the main one, by its section and name."""

    def __truediv__(self, step: str | int) -> "Place":
        return replace(self, steps=(*self.steps, step))

    @property
    def file(self) -> str:
        return self.included.get(self.steps[:2], self.main_file)

    @property
    def line(self) -> int:
        return self.lines.get(self._typed_steps(), 1)

    def _typed_steps(self) -> Steps:
        steps = self.steps
        while steps and steps not in self.lines:
            steps = steps[:-1]
        return steps

    def describe(self, cause: str) -> str:
        path = ".".join(step for step in self._typed_steps() if isinstance(step, str))
        return f"{self.file}:{self.line}: {path + ': ' if path else ''}{cause}"

    def refuse(self, cause: str) -> NoReturn:
        raise VaultError(self.describe(cause))

    def find(self, what: str, name: str, known: Mapping[str, T]) -> T:
        if name not in known:
            self.refuse(f"unknown {what} {name!r}{hint(name, known)}")
        return known[name]

    def find_all(self, what: str, names: Sequence[str], known: Mapping[str, T]) -> tuple[T, ...]:
        self.refuse_repeats(what, names)
        return tuple((self / index).find(what, name, known) for index, name in enumerate(names))

    def refuse_repeats(self, what: str, names: Sequence[str]) -> None:
        seen = set()
        for index, name in enumerate(names):
            if name.lower() in seen:
                (self / index).refuse(f"{what} {name!r} is named twice")
            seen.add(name.lower())


def read_document(path: Path, name: str) -> tuple[Any, Place]:
    """The file's data, and the place of its root. Messages call the file by that name."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise VaultError(f"{path}: {error.strerror}. Run `vault init DIR`, or set DBT_PROJECT_DIR.") from None
    if len(content) > MAX_BYTES:
        raise VaultError(f"{name}: larger than the limit of {MAX_BYTES:,} bytes")
    builder = _Builder(name, yaml.parse(content, Loader=yaml.CBaseLoader))
    try:
        return builder.document(), Place(name, builder.lines)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        if re.search(rb"\t|\xc2\xa0", b"".join(content.splitlines()[line - 1 : line])):
            begun += "; the line has a tab or a no-break space, where YAML needs plain spaces"
        raise VaultError(f"{name}:{line}: not valid YAML: {error.problem}{begun}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise VaultError(f"{name}:{line}: {error.reason}; save the file as UTF-8") from None


class _Builder:
    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self.file = file
        self.events = events
        self.lines: dict[Steps, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                documents.append(self.value(event, ()))
                if any(earlier is not None for earlier in documents[:-1]) and documents[-1] is not None:
                    self.refuse(event, "a second YAML document begins here")
        return next((document for document in documents if document is not None), None)

    def refuse(self, event: Any, cause: str) -> NoReturn:
        raise VaultError(f"{self.file}:{event.start_mark.line + 1}: {cause}")

    def value(self, event: Any, steps: Steps) -> Any:
        self.lines.setdefault(steps, event.start_mark.line + 1)
        if len(steps) > MAX_DEPTH:
            self.refuse(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        size_before, size = self.size, 1
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.refuse(event, f"unknown alias *{event.anchor}")
            value, size = self.anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in ("", "~", "null") else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*steps, index)) for index, item in enumerate(self.members())]
        else:
            value = self.mapping(steps)
        self.size += size
        if self.size > MAX_VALUES:
            self.refuse(event, f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = value, self.size - size_before
        return value

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, steps: Steps) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key in self.members():
            if not isinstance(key, yaml.ScalarEvent):
                self.refuse(key, "a key must be a plain name")
            if key.value in entries:
                self.refuse(key, f"{key.value!r} is repeated; it is first on line {self.lines[(*steps, key.value)]}")
            self.lines[(*steps, key.value)] = key.start_mark.line + 1  # type: ignore[union-attr]
            entries[key.value] = self.value(next(self.events), (*steps, key.value))
        merged = entries.pop("<<", [])
        inherited: dict[str, Any] = {}
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                Place(self.file, self.lines, (*steps, "<<")).refuse("only mappings can be merged")
            inherited = base | inherited
        return inherited | entries
