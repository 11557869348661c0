"""Generate and parse the vault's dbt project. The result is kept until a file or a variable that it used changes."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from vault_assets.archive.cache import CacheFile
from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.generate import generate, generated_folders
from vault_assets.codegen.settings import code_folders, profiles_dir, project_settings, read_json
from vault_assets.engines import ask_dbt_for_target
from vault_assets.engines.base import Target
from vault_assets.engines.dbt import invoke, target_path
from vault_assets.model.entities import ComputedSatellite, Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.includes import model_files
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node, names_given_to, read_nodes

_CODE = ("model", "macro", "seed", "snapshot", "test")
_NOT_CODE = ("data", "landing", "target", "logs", "vault.schema.json")


class BrokenProject(VaultError):
    """vault.yml is valid, but dbt cannot parse the project. Files can still be archived."""


class Parsed(CacheFile):
    code: str = ""
    """A fingerprint of the project's files."""
    settings: str = ""
    """A fingerprint of what chooses the target."""
    variables: list[str] = []
    """The environment variables that the project names."""
    target: Target | None = None
    nodes: list[Node] = []

    def has_same_settings(self, project: Project) -> bool:
        return self.settings == _settings_stamp(project, self.variables)

    def is_current(self, project: Project) -> bool:
        return self.has_same_settings(project) and self.code == _code_stamp(project)

    def graph(self, project: Project, vault: Vault) -> Graph:
        assert self.target
        return Graph(project, vault, self.target, self.nodes, fingerprint(self.code, self.settings, self.variables))


def prepare(project: Project, known: Graph | None = None) -> Graph:
    """The graph, with the generated files and the manifest that a run needs."""
    if known and known.stamp == _current_stamp(project):
        return known
    vault, folder = load_vault(project.model_file), target_path(project)
    with FileLock(folder / "prepare.lock"):
        parsed = Parsed.read(_file(project))
        if not (parsed.is_current(project) and (folder / "manifest.json").exists()):
            _file(project).unlink(missing_ok=True)
            parsed = _parse(project, project, vault)
            parsed.write(_file(project))
        return parsed.graph(project, vault).narrowed(known.selection if known else None)


def peek(project: Project, vault: Vault) -> Graph:
    """The same graph, for a command that writes nothing in the vault."""
    if not (parsed := Parsed.read(_file(project))).is_current(project):
        with TemporaryDirectory() as folder:
            parsed = _parse(project, copy_code(project, Path(folder)), vault)
    return parsed.graph(project, vault)


def copy_code(project: Project, folder: Path) -> Project:
    """The project without its data."""
    shutil.copytree(
        project.root,
        folder / "project",
        ignore=lambda parent, names: [n for n in names if Path(parent) == project.root and not _is_code(project, n)],
    )
    for file in model_files(project.model_file):
        (copy := folder / "project" / file.relative_to(project.root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return Project(folder / "project")


def _is_code(project: Project, name: str) -> bool:
    folders = {Path(each).parts[0] for each in (*_code_folders(project), "analyses")}
    return name in folders or (name.endswith(".yml") and name not in _NOT_CODE)


def _parse(project: Project, copy: Project, vault: Vault) -> Parsed:
    """dbt works in `copy`, which may be the project itself."""
    target = ask_dbt_for_target(project)
    generate(copy, vault)
    code = _code_stamp(project)
    try:
        invoke(copy, ["parse", f"--log-level={'warn' if copy is project else 'none'}"], profiles=profiles_dir(project))
    except VaultError as error:
        _refuse_unknown_relation(copy, vault, str(error))
        raise BrokenProject(str(error)) from None
    manifest = read_json(target_path(copy) / "manifest.json")
    texts = (
        Path(file).read_text("utf-8", "replace")
        for file in _code_files(copy)
        if file.endswith((".sql", ".yml", ".yaml", ".py"))
    )
    profiles = (profiles_dir(project) / "profiles.yml").read_text("utf-8")
    variables = [
        name
        for name in names_given_to("env_var", "\n".join([profiles, *texts]))
        if name not in ("VAULT_RUN", "VAULT_PROJECT_DIR")
    ]
    nodes = list(read_nodes(manifest, copy.root, project_settings(project).get("vars") or {}))
    return Parsed(
        code=code, settings=_settings_stamp(project, variables), variables=variables, target=target, nodes=nodes
    )


def _refuse_unknown_relation(project: Project, vault: Vault, message: str) -> None:
    """With the line of vault.yml that names it."""
    if not (found := re.search(r"depends on a (?:node|source) named '(.+?)' (which .*)", message)):
        return
    generated = str(generated_folders(project)[0])
    known = [
        Path(file).stem
        for file in _code_files(project)
        if file.endswith((".sql", ".csv")) and not file.startswith(generated)
    ]
    for satellite in vault.satellites.values():
        if isinstance(satellite, ComputedSatellite) and found[1] == satellite.spec.model:
            (satellite.place / "model").refuse(f"unknown model {found[1]!r}{hint(found[1], known)}")
    for source in vault.sources.values():
        if found[1] == source.spec.model:
            (source.place / "model").refuse(f"unknown model {found[1]!r}{hint(found[1], known)}")
        if found[1] == source.spec.dbt_source:
            (source.place / "dbt_source").refuse(f"unknown dbt source {found[1]!r}")


def _file(project: Project) -> Path:
    return target_path(project) / "graph.json"


class _Variables(CacheFile):
    variables: list[str] = []


def _current_stamp(project: Project) -> str:
    variables = _Variables.read(_file(project)).variables
    return fingerprint(_code_stamp(project), _settings_stamp(project, variables), variables)


def _settings_stamp(project: Project, variables: list[str]) -> str:
    names = sorted({*variables, *(name for name in os.environ if name.startswith("DBT_"))} - {"DBT_PROJECT_DIR"})
    files = _stats([str(profiles_dir(project) / "profiles.yml"), str(project.root / "dbt_project.yml")])
    return fingerprint(files, {name: os.environ.get(name) for name in names})


def _code_stamp(project: Project) -> str:
    product = (file for folder in (EXAMPLE / "macros", Path(__file__).parents[1]) for file in _files(str(folder)))
    return fingerprint(_stats(sorted({*_code_files(project), *product})))


def _code_folders(project: Project) -> list[str]:
    settings = project_settings(project)
    return [
        *(each for kind in _CODE for each in code_folders(settings, kind)),
        settings.get("packages-install-path", "dbt_packages"),
    ]


def _code_files(project: Project) -> Iterator[str]:
    yield from map(str, (*project.root.glob("[!.]*.yml"), *model_files(project.model_file)))
    for folder in _code_folders(project):
        yield from _files(str(project.root / folder))


def _stats(files: list[str]) -> list[tuple[str, int, int]]:
    stats = ((file, os.stat(file)) for file in files if os.path.exists(file))  # noqa: PTH116, PTH110
    return [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]


def _files(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}/{name}" for name in names if not name.startswith(".") and not name.endswith(".pyc"))


def last_parsed(project: Project) -> Parsed:
    """Where the last run put the tables, which is where a reader finds them, whatever was edited since."""
    if not (parsed := Parsed.read(_file(project))).has_same_settings(project):
        with TemporaryDirectory() as folder:
            return _parse(project, copy_code(project, Path(folder)), load_vault(project.model_file))
    return parsed
