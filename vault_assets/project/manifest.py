"""What planning needs of dbt's manifest: each node's parents, its place, and what it is built from."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from vault_assets.codegen.checks import IMPLIED_TAG, TAG
from vault_assets.codegen.generate import SOURCE_NAME
from vault_assets.engines.base import Location
from vault_assets.model.fingerprint import fingerprint

Kind = Literal["model", "ephemeral", "source", "foreign", "check", "test", "publish"]
Described = dict[str, Any]


class Version(NamedTuple):
    """Of a generated table's model."""

    shape: str
    """A fingerprint of its columns and their types."""
    definition: str


class Node(BaseModel):
    id: str
    name: str
    kind: Kind
    """A model may be a seed or a snapshot too. A source is the vault's; a foreign one is the user's own dbt source,
    or a model that other definitions build. A check is a generated test."""
    parents: list[str] = []
    definition: str = ""
    """Changes when the node would build something else."""
    version: Version | None = None
    selector: str = ""
    location: Location | None = None
    relation: str = ""
    """As a query names it. A dbt source may be a file."""
    is_view: bool = False
    materialized: str | None = None
    keeps_history: bool = False
    """Whether it is a user's table that cannot be built anew without loss, such as a dbt snapshot."""
    attached_to: str | None = None
    generic: str | None = None
    column: str | None = None
    """A test may be a generic one, such as `unique`, of this column."""
    scoped_by: str | None = None
    """Of a check: the table whose new rows it reads."""
    loaded_at: str | None = None
    tags: list[str] = []
    purpose: str | None = None
    """Of a generated test: what it makes sure of."""
    docs: str = ""
    """A fingerprint of what only the screens show, such as its description."""

    @property
    def is_implied(self) -> bool:
        """Of a check: whether its truth follows from how the loader writes."""
        return self.kind == "check" and IMPLIED_TAG in self.tags

    @property
    def is_model(self) -> bool:
        """Whether dbt builds it, be it for the vault or for other definitions."""
        return bool(self.location) and not self.id.startswith("source.")


def read_nodes(manifest: Described, root: Path, variables: Described) -> Iterator[Node]:
    """`variables` are the `vars` of dbt_project.yml."""
    for described in (manifest["sources"] | manifest["nodes"] | manifest.get("unit_tests", {})).values():
        if not (kind := _kind(described)):
            continue
        config, relation = described.get("config", {}), described.get("relation_name") or ""
        own, has_place = config.get("meta", {}).get("vault"), kind in ("model", "foreign")
        name = described.get("alias") or described.get("identifier") or described["name"]
        definition = own["definition"] if own else _definition(described, manifest["macros"], root, variables)
        docs = described.get("description"), described.get("columns")
        generic = (described.get("test_metadata") or {}).get("name") or ""
        yield Node(
            id=described["unique_id"],
            name=f"{described['source_name']}.{described['name']}" if kind == "foreign" else described["name"],
            kind=kind,
            parents=described.get("depends_on", {}).get("nodes", []),
            definition=fingerprint(definition, relation, own and config, config.get("persist_docs") and docs),
            version=Version(own["shape"], own["definition"]) if own else None,
            # dbt splits a selector at spaces and commas, which a folder's name may hold.
            selector="fqn:" + re.sub(r"[^\w.-]", "?", ".".join(described["fqn"])),
            location=Location(described["database"], described["schema"], name) if has_place else None,
            relation=relation,
            is_view=bool(own.get("is_view")) if own else config.get("materialized") == "view",
            materialized=config.get("materialized"),
            keeps_history=config.get("materialized") == "snapshot" or config.get("full_refresh") is False,
            attached_to=described.get("attached_node"),
            generic=generic or None,
            column=described.get("column_name"),
            scoped_by=config.get("meta", {}).get("scoped_by"),
            loaded_at=described.get("loaded_at_field"),
            tags=described.get("tags", []),
            purpose=config.get("meta", {}).get("description") if generic.startswith("vault_") else None,
            docs=fingerprint(docs, described.get("tags"), config.get("meta", {}).get("dagster"), config.get("group")),
        )


def names_given_to(function: str, code: str) -> list[str]:
    """The names in the code's calls of `var` or `env_var`."""
    return sorted(set(re.findall(rf"""\b{function}\(\s*\\?["']([^"'\\]+)""", code)))


def _kind(described: Described) -> Kind | None:
    match described["resource_type"]:
        case "source":
            return "source" if described["source_name"] == SOURCE_NAME else "foreign"
        case "test" | "unit_test":
            return "check" if TAG in described.get("tags", ()) else "test"
        case "model" | "seed" | "snapshot":
            return "ephemeral" if described["config"].get("materialized") == "ephemeral" else "model"
    return None


def _definition(described: Described, macros: Described, root: Path, variables: Described) -> str:
    checksum = described.get("checksum")
    if isinstance(checksum, dict) and checksum["name"] == "path":  # dbt does not hash a seed of over 1 MB
        with (Path(described.get("root_path") or root) / described["original_file_path"]).open("rb") as seed:
            checksum = hashlib.file_digest(seed, "sha256").hexdigest()
    settings = [described.get(key) for key in ("config", "test_metadata")]
    code = json.dumps([described.get("raw_code"), settings, _called_macros(described, macros)], sort_keys=True)
    scopes = [variables, *(scope for scope in variables.values() if isinstance(scope, dict))]
    values = json.dumps([[scope.get(name) for scope in scopes] for name in names_given_to("var", code)], default=str)
    return fingerprint(
        checksum, code, values, [os.environ.get(name) for name in names_given_to("env_var", code + values)]
    )


def _called_macros(described: Described, macros: Described) -> dict[str, str]:
    """The text of each macro that the node calls, directly or through others."""
    called: dict[str, str] = {}
    waiting = list(described.get("depends_on", {}).get("macros", ()))
    while waiting:
        if (id := waiting.pop()) in macros and id not in called:
            called[id] = macros[id]["macro_sql"]
            waiting += macros[id]["depends_on"]["macros"]
    return called
