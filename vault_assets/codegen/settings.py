"""The little that is read from dbt's own files: where the code lies, and whether a profile exists."""

import json
import os
from pathlib import Path
from typing import Any

import yaml

from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}
    except OSError as error:
        raise VaultError(f"{path}: {error.strerror}. `vault init` adds what a vault lacks.") from None
    except yaml.YAMLError as error:
        raise VaultError(f"{path} is not valid YAML: {error}") from None


def read_json(path: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(path.read_bytes())
    return document


def project_settings(project: Project) -> dict[str, Any]:
    return read_yaml(project.root / "dbt_project.yml")


def code_folders(settings: dict[str, Any], kind: str) -> list[str]:
    """`kind` is model, macro, seed, snapshot or test."""
    return settings.get(f"{kind}-paths") or [f"{kind}s"]


def profiles_dir(project: Project) -> Path:
    """Where dbt looks when it is started in the project."""
    if folder := os.environ.get("DBT_ENGINE_PROFILES_DIR") or os.environ.get("DBT_PROFILES_DIR"):
        return Path(folder).resolve()
    home = Path.home() / ".dbt"
    return home if (home / "profiles.yml").exists() and not (project.root / "profiles.yml").exists() else project.root
