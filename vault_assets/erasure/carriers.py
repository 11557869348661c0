"""Where each source carries the erased keys. The archive remembers that, so an erasure can follow a change of model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vault_assets.archive.erasures import Carrier, Erasure, Erasures, Part
from vault_assets.model.entities import Column, Hub, Role, Source, Vault
from vault_assets.model.errors import VaultError
from vault_assets.model.keys import key_text
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal

Parts = tuple[Column | str, ...]


@dataclass(frozen=True)
class Form:
    """One way to write a key before it is hashed."""

    ignores_case: bool = False
    ignores_type: bool = False

    @property
    def name(self) -> str:
        return " and ".join(["no case"] * self.ignores_case + ["no type"] * self.ignores_type)

    def hashed(self, salt: str, hub: str, texts: Sequence[str]) -> str:
        """SQL for the salted hash of a key whose parts have these texts."""
        texts = [f"without_type({each})" for each in texts] if self.ignores_type else texts
        return f"sha256({sql_literal(f'{salt}/{hub}/')} || {key_text(texts, self.ignores_case)})"


def other_forms(ignore_case: bool) -> list[Form]:
    """Those that a later model may need, as the keys themselves are not kept."""
    return [Form(True, True), *([] if ignore_case else [Form(True, False), Form(False, True)])]


@dataclass(frozen=True)
class Sought:
    """A role of a source, and the hashes to look for in it."""

    role: str
    parts: Parts
    """In the order in which they were hashed."""
    hub: str
    """The hub's name now."""
    hashes: dict[tuple[str, Form], set[str]] = field(default_factory=dict, compare=False)
    """By the hub's name at the time of the erasure, and the form."""

    @property
    def columns(self) -> set[Column]:
        return {part for part in self.parts if isinstance(part, Column)}


def followed(erasures: Erasures, vault: Vault) -> Erasures:
    """The same erasures, with their hubs and carriers as the model has them now."""
    return erasures.model_copy(update={"decided": [_follow(each, vault) for each in erasures.decided]})


def sought_in(source: Source, erasures: Erasures, vault: Vault) -> list[Sought]:
    """`erasures` must be `followed`. Raises VaultError if the model no longer shows where the keys are."""
    found: dict[Sought, Sought] = {}
    for erasure in erasures.decided:
        if cause := _lost_trail(erasure, source, vault):
            raise VaultError(
                f"{cause}, so the people who were erased on {erasure.at:%F} might load again. Undo that change to "
                "vault.yml, or make it in smaller steps with a run after each. To keep it, run "
                f"`vault accept source/{source.name}`, and then erase those people again."
            )
        for carrier in _own(erasure, source):
            sought = Sought(carrier.role, _resolve(carrier, source) or (), erasure.hub_now or erasure.hub)
            hashes = found.setdefault(sought, sought).hashes
            hashes.setdefault((erasure.hub, Form(erasure.ignore_case)), set()).update(erasure.hashes)
            if form := _other_form(erasure, carrier, vault):
                hashes.setdefault((erasure.hub, form), set()).update(erasure.other_forms[form.name])
    return list(found)


def give_up_lost_trails(source: Source, erasures: Erasures, vault: Vault) -> bool:
    """A person confirms a change that an erasure cannot follow. Returns whether there was one."""
    lost = [each for each in erasures.decided if _lost_trail(each, source, vault)]
    for erasure in lost:
        erasure.has_no_hub = not _find_hub(erasure, vault)
        erasure.other_forms = {form.name: [] for form in other_forms(erasure.ignore_case)} | erasure.other_forms
        gone = [carrier for carrier in _own(erasure, source) if _is_lost(carrier, erasure, source)]
        erasure.carriers = [carrier for carrier in erasure.carriers if carrier not in gone]
    return bool(lost)


def _lost_trail(erasure: Erasure, source: Source, vault: Vault) -> str | None:
    own = _own(erasure, source)
    if not (erasure.has_no_hub or _find_hub(erasure, vault)) and (own or source.roles):
        return f"vault.yml no longer has the hub {erasure.hub_now or erasure.hub!r} with the key that it had"
    for carrier in own:
        if _is_lost(carrier, erasure, source):
            return f"source {source.name} no longer has the columns of its role {carrier.role!r} as they were"
        if (form := _other_form(erasure, carrier, vault)) and form.name not in erasure.other_forms:
            return f"the key of role {carrier.role!r} has another type or `ignore_case` than it had"
    return None


def _is_lost(carrier: Carrier, erasure: Erasure, source: Source) -> bool:
    """Its columns are gone, or its role has a new formula, which may give the same person another key."""
    now = next(each for each in _own(erasure, source) if each.role == carrier.role)
    return not _resolve(carrier, source) or _made_by(now) != _made_by(carrier)


def _made_by(carrier: Carrier) -> list[tuple[str | None, str | None]]:
    return [(part.constant, part.sql) for part in carrier.parts]


def _own(erasure: Erasure, source: Source) -> list[Carrier]:
    return [each for each in erasure.carriers if each.source in (source.name, source.spec.renamed_from)]


def _other_form(erasure: Erasure, carrier: Carrier, vault: Vault) -> Form | None:
    hub = vault.hubs.get(erasure.hub_now or "")
    form = Form(erasure.ignore_case or bool(hub and hub.ignore_case), carrier.is_retyped)
    return form if form != Form(erasure.ignore_case) else None


def _follow(erasure: Erasure, vault: Vault) -> Erasure:
    if erasure.has_no_hub or not (found := _find_hub(erasure, vault)):
        return erasure
    hub, key = found
    earlier, carriers = list(erasure.carriers), []
    for source, role in vault.roles_of(hub):
        parts = tuple(role.parts[hub.key.index(name)] for name in key)
        carrier = Carrier(source=source.name, role=role.name, parts=list(map(_described, parts)))
        for before in (
            each for each in _own(erasure, source) if each in earlier and _continues(each, carrier, parts, source)
        ):
            types = [[part.type for part in each.parts] for each in (before, carrier)]
            carrier.is_retyped = carrier.is_retyped or before.is_retyped or types[0] != types[1]
            earlier.remove(before)
        carriers.append(carrier)
    # A role that has left the model is still searched, for as long as its columns are there.
    return erasure.model_copy(update={"hub_now": hub.name, "key": key, "carriers": [*carriers, *earlier]})


def _continues(before: Carrier, now: Carrier, parts: Parts, source: Source) -> bool:
    """Whether the role is the same one, and still gives a person's key the same text."""
    return _resolve(before, source) == parts or (
        before.role == now.role and _made_by(before) == _made_by(now) and not _resolve(before, source)
    )


def _find_hub(erasure: Erasure, vault: Vault) -> tuple[Hub, list[str]] | None:
    """The hub, and its key's parts in the order in which they were hashed: by the roles' columns, or else by name."""
    name, by_columns = erasure.hub_now or erasure.hub, dict(_hubs_by_columns(erasure, vault))
    if name in by_columns or len(by_columns) == 1:
        hub = vault.hubs[name if name in by_columns else next(iter(by_columns))]
        return hub, by_columns[hub.name]
    if not (named := vault.hubs.get(name)) or len(erasure.key) not in (0, len(named.key)):
        return None
    return named, erasure.key if set(erasure.key) == set(named.key) else list(named.key)


def _hubs_by_columns(erasure: Erasure, vault: Vault) -> Iterator[tuple[str, list[str]]]:
    for source in vault.sources.values():
        for parts in filter(None, (_resolve(carrier, source) for carrier in _own(erasure, source))):
            for role in (role for role in source.roles.values() if _has_parts(role, parts)):
                yield role.hub.name, [role.hub.key[role.parts.index(part)] for part in parts]


def _has_parts(role: Role, parts: Parts) -> bool:
    return len(role.parts) == len(parts) == len(set(parts)) and set(role.parts) == set(parts)


def _described(part: Column | str) -> Part:
    if isinstance(part, str):
        return Part(constant=part)
    return Part(type=part.type, column=part.name, headers=list(map(fold_header, part.headers)), sql=part.sql)


def _resolve(carrier: Carrier, source: Source) -> Parts | None:
    """A column is known by its name in the files, or else by its own."""

    def column(part: Part) -> Column | None:
        alike = [each for each in source.read_columns if each.sql == part.sql]
        by_header = [each for each in alike if part.sql or set(part.headers) & set(map(fold_header, each.headers))]
        by_name = [each for each in by_header or alike if each.name == part.column]
        return next(iter(by_name or by_header), None)

    parts = [part.constant or column(part) for part in carrier.parts]
    return tuple(filter(None, parts)) if all(parts) else None
