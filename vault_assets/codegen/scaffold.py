"""Make a new vault, or add to a dbt project what a vault needs. Nothing is overwritten."""

import json
import shutil
from pathlib import Path

from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.generate import json_schema
from vault_assets.codegen.settings import profiles_dir, project_settings, read_yaml
from vault_assets.model.project import Project

_WORKSPACE = "load_from:\n  - python_module: vault_assets\n"
_INSTANCE = """\
telemetry:
  enabled: false
nux: # the welcome dialog, which asks for an e-mail address
  enabled: false
"""
_IGNORED = ("/data/", "/landing/", "/logs/", "/target/", "/dbt_packages/", "/.user.yml", "/vault.schema.json")
_PRIVATE = "# Delivered data stays out of git.\n*\n"
_EMPTY_MODEL = """\
# yaml-language-server: $schema=vault.schema.json
# Put each source's files under landing/<source>/. `vault suggest` then drafts this file from them.

sources: {}
"""


def scaffold(folder: Path, *, empty: bool, is_in_dagster_project: bool = False) -> tuple[Project, list[Path]]:
    """The vault, and the files that were written. In a Dagster project, `folder` is the dbt project's own."""
    folder = folder.resolve()
    project = Project(
        folder if is_in_dagster_project or (folder / "dbt_project.yml").exists() else folder / "dbt_project"
    )
    root, written = project.root, []
    is_new = not (root / "dbt_project.yml").exists()

    def add(path: Path, content: str | Path) -> None:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, path) if isinstance(content, Path) else path.write_text(content, "utf-8")
            written.append(path)

    if not is_in_dagster_project:
        add(folder / "workspace.yaml", _WORKSPACE)
        add(folder / "dagster.yaml", _INSTANCE)
    add(root / "dbt_project.yml", EXAMPLE / "dbt_project.yml")
    if is_new or not _has_profile(project):
        profile = project_settings(project).get("profile", "vault")
        profiles = (EXAMPLE / "profiles.yml").read_text("utf-8")
        add(root / "profiles.yml", profiles.replace("\nvault:\n", f"\n{json.dumps(profile)}:\n"))
    if (root / ".gitignore").exists() and "/landing/" not in (root / ".gitignore").read_text("utf-8"):
        for private in (project.data, root / "landing"):
            if not private.exists():
                add(private / ".gitignore", _PRIVATE)
    add(root / ".gitignore", "\n".join(_IGNORED) + "\n")
    add(root / "vault.schema.json", json_schema())
    if is_new and not empty and not project.model_file.exists():
        patterns = ("landing/*/*.csv", "models/marts/*", "tests/vault/*", "vault.yml")
        for path in sorted(path for pattern in patterns for path in EXAMPLE.glob(pattern)):
            add(root / path.relative_to(EXAMPLE), path)
    add(project.model_file, _EMPTY_MODEL)
    for empty_folder in (root / "landing", project.data):
        empty_folder.mkdir(exist_ok=True)
    if is_new:
        (root / "models" / "marts").mkdir(parents=True, exist_ok=True)
    return project, written


def _has_profile(project: Project) -> bool:
    """A profiles.yml in the project would hide the one in ~/.dbt."""
    path = profiles_dir(project) / "profiles.yml"
    return path.exists() and project_settings(project).get("profile") in read_yaml(path)
