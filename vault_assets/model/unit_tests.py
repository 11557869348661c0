"""A test of the model in tests/vault/: the deliveries that are given, and the rows that are expected."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field

from vault_assets.model.document import Place, read_document
from vault_assets.model.entities import Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.load import validate
from vault_assets.model.project import Project
from vault_assets.model.sections import Described, Section, shorthand, text_is

FOLDER = "tests/vault"


class GivenSpec(Section):
    text: str | None = None
    file: str | None = None
    """A file beside the test."""


class UnitTestSpec(Described):
    given: dict[str, Annotated[GivenSpec, shorthand(text_is("text"), GivenSpec | str)]] = {}
    expect: Annotated[dict[str, list[dict[str, str | None]]], Field(min_length=1)]


@dataclass(frozen=True)
class UnitTest:
    name: str
    given: dict[str, bytes]
    """By the path in the landing folder, in the order of arrival."""
    expect: dict[str, list[dict[str, str | None]]]
    place: Place


def load_tests(project: Project, vault: Vault, names: Sequence[str]) -> list[UnitTest]:
    """Those of these names, or all."""
    paths = {path.stem: path for path in sorted((project.root / FOLDER).glob("[!.]*.y*ml"))}
    if not paths:
        raise VaultError(f"There is no test in {project.root / FOLDER}.")
    wanted = [name if name in paths else Path(name).stem for name in names] or paths
    for name in (name for name in wanted if name not in paths):
        raise VaultError(f"Unknown test {name!r}{hint(name, paths)}")
    return [_load(paths[name], vault) for name in wanted]


def _load(path: Path, vault: Vault) -> UnitTest:
    data, root = read_document(path, f"{FOLDER}/{path.name}")
    spec, folder = validate(UnitTestSpec, data or {}, root), path.with_suffix("")
    files = sorted(each for each in folder.rglob("*") if each.is_file())
    given = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    for name, content in spec.given.items():
        if content.file and not (path.parent / content.file).is_file():
            (root / "given" / name).refuse(f"there is no file {content.file!r} beside the test")
        given[name] = (path.parent / content.file).read_bytes() if content.file else (content.text or "").encode()
    for name in given:
        source, *rest = PurePosixPath(name).parts or [""]
        (root / "given" / name).find("source", source, vault.sources)
        if not rest or ".." in rest:
            (root / "given" / name).refuse(f"expected a path such as {source}/2026-01-05.csv")
    return UnitTest(path.stem, given, spec.expect, root)
