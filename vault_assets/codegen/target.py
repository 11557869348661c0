"""The dbt target that a vault uses, read without importing dbt."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from vault_assets.model.errors import VaultError, hint
from vault_assets.model.project import Project


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}
    except OSError as error:
        raise VaultError(f"{path}: {error.strerror}. `vault init` adds what a vault lacks.") from None
    except yaml.YAMLError as error:
        raise VaultError(f"{path} is not valid YAML: {error}") from None


def project_settings(project: Project) -> dict[str, Any]:
    return read_yaml(project.root / "dbt_project.yml")


def profiles_dir(project: Project) -> Path:
    """Where dbt would look."""
    if folder := os.environ.get("DBT_PROFILES_DIR"):
        return Path(folder).resolve()
    home = Path.home() / ".dbt"
    return home if (home / "profiles.yml").exists() and not (project.root / "profiles.yml").exists() else project.root


def read_target(project: Project) -> dict[str, Any]:
    """The target's settings, with its `name`."""
    folder = profiles_dir(project)
    path, environment = folder / "profiles.yml", SandboxedEnvironment()
    environment.filters |= dict.fromkeys(("as_text", "as_bool", "as_native", "as_number"), lambda value: value)

    def env_var(name: str, default: str | None = None) -> str:
        if (value := os.environ.get(name, default)) is None:
            raise VaultError(f"{path} needs the environment variable {name}")
        return value

    def rendered(value: Any) -> Any:
        if not isinstance(value, str) or "{" not in value:
            return value
        try:
            return environment.from_string(value).render(env_var=env_var, flags=SimpleNamespace(PROFILES_DIR=folder))
        except TemplateError as error:
            raise VaultError(f"{path}: {error}") from None

    def entry(what: str, name: str, entries: dict[str, Any]) -> Any:
        if name not in entries:
            raise VaultError(f"{path} has no {what} {name!r}{hint(name, entries)}")
        return entries[name]

    profile = entry("profile", rendered(project_settings(project).get("profile", "")), read_yaml(path))
    name = os.environ.get("DBT_TARGET") or rendered(profile.get("target", "default"))
    settings = entry("target", name, profile.get("outputs", {}))
    return {key: rendered(value) for key, value in settings.items()} | {"name": name}
