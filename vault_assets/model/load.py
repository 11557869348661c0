"""vault.yml to a resolved model, or to a message that says which line is wrong."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vault_assets.model.bridges import resolve_bridge
from vault_assets.model.calendars import resolve_calendar
from vault_assets.model.dimensions import resolve_dimension, resolve_fact
from vault_assets.model.document import Place
from vault_assets.model.entities import Hub, Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.includes import read_model
from vault_assets.model.links import resolve_link
from vault_assets.model.pits import resolve_pit
from vault_assets.model.satellites import resolve_satellites
from vault_assets.model.sections import Section
from vault_assets.model.sources import resolve_source
from vault_assets.model.spec import VaultSpec
from vault_assets.model.tables import Catalogue

S = TypeVar("S", bound=Section)

_MISTAKES_SHOWN = 5
_EXPECTED = {
    "model_type": "a mapping of `key: value` entries",
    "dict_type": "a mapping of `key: value` entries",
    "list_type": "a list such as [a, b]",
    "string_type": "a single value",
}


def load_vault(path: Path) -> Vault:
    data, root = read_model(path)
    if data is None:
        root.refuse("the file is empty; `vault suggest` drafts a model from the files in landing/<source>/")
    spec = validate(VaultSpec, data, root)
    hubs = {
        name: Hub(name, hub.description, root / "hubs" / name, tuple(hub.key), hub.ignore_case)
        for name, hub in spec.hubs.items()
    }
    sources = {}
    for name, source_spec in spec.sources.items():
        child_keys = (column for link in spec.links.values() if name in link.sources for column in link.child_key)
        sources[name] = resolve_source(name, source_spec, hubs, root / "sources" / name, child_keys)
    links = {name: resolve_link(name, each, sources, hubs, root / "links" / name) for name, each in spec.links.items()}
    satellites = resolve_satellites(spec, sources, hubs, links, root)
    calendars = {name: resolve_calendar(name, each, root / "snapshots" / name) for name, each in spec.snapshots.items()}
    (root / "publish").refuse_repeats("table", spec.publish)
    publish = {name: root / "publish" / index for index, name in enumerate(spec.publish)}
    vault = Vault(
        spec.hash, spec.names, sources, hubs, links, satellites, calendars, {}, {}, {}, {}, {}, publish, root, spec
    )
    for name, pit in spec.pits.items():
        vault.pits[name] = resolve_pit(name, pit, vault, root / "pits" / name)
    for name, bridge in spec.bridges.items():
        vault.bridges[name] = resolve_bridge(name, bridge, vault, root / "bridges" / name)
    for name, dimension in spec.dimensions.items():
        vault.dimensions[name] = resolve_dimension(name, dimension, vault, root / "dimensions" / name)
    for name, fact in spec.facts.items():
        vault.facts[name] = resolve_fact(name, fact, vault, root / "facts" / name)
    for hub in hubs.values():
        if not vault.roles_of(hub):
            hub.place.refuse("no source carries this hub's key; name it under a source's `hubs`")
    for source in sources.values():
        if source.spec.renamed_from in sources:
            (source.place / "renamed_from").refuse(f"{source.spec.renamed_from!r} is still a source")
    (root / "sources").refuse_repeats("`renamed_from`", [old for s in sources.values() if (old := s.spec.renamed_from)])
    _refuse_collisions(vault, root)
    return vault


def validate(kind: type[S], data: Any, root: Place) -> S:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise VaultError("\n".join(_explain(each, root) for each in error.errors()[:_MISTAKES_SHOWN])) from None


def _explain(error: ErrorDetails, place: Place) -> str:
    context = error.get("ctx", {})
    for step in (*error["loc"], *([context["key"]] if error["type"] == "unknown_key" else [])):
        if (*place.steps, step) in place.lines:  # a shorthand has steps that nobody typed
            place /= step
    if error["type"] == "missing":
        return place.describe(f"`{error['loc'][-1]}` is missing")
    if error["type"] == "literal_error":
        value = str(error["input"])[:100]
        choices = re.findall(r"'(.*?)'", context["expected"])
        return place.describe(f"unknown value {value!r}{hint(value, choices)}")
    if error["type"] in _EXPECTED:
        return place.describe(f"expected {_EXPECTED[error['type']]}")
    if error["loc"][-1:] == ("[key]",) and str(error["input"]).endswith(")"):
        return place.describe('inside { }, put "decimal(12,2)" in quotes')
    return place.describe(error["msg"].removeprefix("Value error, ").replace(" after validation", ""))


def _refuse_collisions(vault: Vault, root: Place) -> None:
    (root / "names").refuse_repeats("column", list(vault.names.model_dump().values()))
    tables = set()
    for table in Catalogue(vault):
        place = table.entity.place if table.entity else root
        if table.name.lower() in tables:
            place.refuse(f"there would be two tables named {table.name}")
        tables.add(table.name.lower())
        columns: dict[str, str] = {}
        for column in table.columns:
            if first := columns.get(column.name.lower()):
                typed = (place / "columns" / name for name in (column.name, first))
                next((at for at in typed if at.steps in at.lines), place).refuse(
                    f"{table.name} would have two columns named {column.name!r}; "
                    "rename one (`header:` keeps a column's name in the files)"
                )
            columns[column.name.lower()] = column.name
