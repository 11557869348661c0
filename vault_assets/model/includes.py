"""A model in several files: vault.yml, and those that its `include` names."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from vault_assets.model.document import Place, read_document
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.sections import listed

_SECTIONS = ("sources", "hubs", "links", "satellites", "snapshots", "pits", "bridges", "dimensions", "facts", "publish")


def read_model(path: Path) -> tuple[Any, Place]:
    """The data of all the files as one, and the place of its root."""
    data, root = read_document(path, path.name)
    if not isinstance(data, dict):
        return data, root
    lines, included = dict(root.lines), dict[tuple[str | int, ...], str]()
    root = Place(root.main_file, lines, (), included)
    for file in _included(path, data, root):
        more, there = read_document(file, name := file.relative_to(path.parent).as_posix())
        for section, entries in _sections(more, there):
            known = data[section] = _shaped(section, data.get(section), root)
            for step in range(len(entries)) if isinstance(entries, list) else entries:
                own = (section, len(known) if isinstance(known, list) else step)
                if isinstance(known, list):
                    known.append(entries[step])
                elif step in known:
                    first = root / section / step
                    (there / section / step).refuse(f"{step!r} is defined at {first.file}:{first.line} too")
                else:
                    known[step] = entries[step]
                included[own] = name
                lines |= {(*own, *at[2:]): line for at, line in there.lines.items() if at[:2] == (section, step)}
            lines.setdefault((section,), 1)
    return data, root


def model_files(path: Path) -> list[Path]:
    """The included files. Empty while vault.yml cannot be read, which loading it reports."""
    try:
        return _included(path, *_main_document(path, (stat := path.stat()).st_size, stat.st_mtime_ns))
    except (VaultError, OSError):
        return []


@lru_cache(maxsize=8)
def _main_document(path: Path, size: int, modified: int) -> tuple[Any, Place]:
    """The sensor asks at every tick."""
    return read_document(path, path.name)


def _included(path: Path, data: Any, root: Place) -> list[Path]:
    patterns, files = listed(data.get("include") or []) if isinstance(data, dict) else [], dict[Path, None]()
    for index, pattern in enumerate(patterns if isinstance(patterns, list) else [patterns]):
        place = root / "include" / index
        if not isinstance(pattern, str) or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
            place.refuse("expected a path or pattern within the project, such as vault/*.yml")
        try:
            found = sorted(each for each in path.parent.glob(pattern) if each.is_file() and each.name[0] != ".")
        except (ValueError, IndexError):
            found = []
        if not found:
            place.refuse(f"{pattern!r} matches no file")
        files |= dict.fromkeys(found)
    return [file for file in files if file != path]


def _sections(data: Any, root: Place) -> Iterator[tuple[str, Any]]:
    if not isinstance(data or {}, dict):
        root.refuse("expected a mapping of `key: value` entries")
    for section, entries in (data or {}).items():
        if section in ("include", "hash", "names"):
            (root / section).refuse("this holds for the whole vault, so it belongs in vault.yml")
        if section not in _SECTIONS:
            (root / section).refuse(f"unknown key{hint(section, _SECTIONS)}")
        yield section, _shaped(section, entries, root)


def _shaped(section: str, entries: Any, root: Place) -> Any:
    """`publish` is a list, and each other section a mapping."""
    kind = list if section == "publish" else dict
    if not isinstance(entries := listed(entries) or kind(), kind):
        (root / section).refuse(f"expected {'a list such as [a, b]' if kind is list else 'a mapping of entries'}")
    return entries
