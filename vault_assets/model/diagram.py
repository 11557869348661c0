"""The model as a Mermaid diagram. Names hold only letters, digits and underscores, so none needs escaping."""

from vault_assets.model.entities import ComputedSatellite, Vault

_STYLES = {"hub": "#cfe2ff", "link": "#d1e7dd", "satellite": "#fff3cd", "pit": "#e2d9f3", "bridge": "#f8d7da"}
_STYLES |= {"dimension": "#cff4fc", "fact": "#ffe5d0"}


def mermaid(vault: Vault) -> str:
    lines = [f"{hub.table}([{hub.table}]):::hub" for hub in vault.hubs.values()]
    for link in vault.links.values():
        lines.append(f"{link.table}{{{{{link.table}}}}}:::link")
        for role, hub in link.members.items():
            label = "" if role == hub.name else f'|"{role}"|'
            lines.append(f"{link.table} ---{label} {hub.table}")
    for satellite in vault.satellites.values():
        lines.append(f"{satellite.parent.table} --- {satellite.table}[{satellite.table}]:::satellite")
        if isinstance(satellite, ComputedSatellite):
            lines.append(f'model_{satellite.spec.model}[/"{satellite.spec.model}"/] -.-> {satellite.table}')
    lines += [f'{model.table}[/"{model.model}"/]' for model in vault.user_models.values()]
    for pit in vault.pits.values():
        lines.append(f"{pit.parent.table} -.-> {pit.table}[({pit.table})]:::pit")
        lines += [f"{pointer.satellite.table} -.-> {pit.table}" for pointer in pit.pointers]
    for bridge in vault.bridges.values():
        lines.append(f"{bridge.hub.table} -.-> {bridge.table}[({bridge.table})]:::bridge")
        lines += [f"{link} -.-> {bridge.table}" for link in dict.fromkeys(step.link.table for step in bridge.steps)]
    for dimension in vault.dimensions.values():
        lines.append(f"{dimension.parent.table} -.-> {dimension.table}[({dimension.table})]:::dimension")
        lines += [f"{satellite.table} -.-> {dimension.table}" for satellite in dimension.satellites]
    for fact in vault.facts.values():
        lines.append(f"{fact.table}[[{fact.table}]]:::fact")
        lines += [f'{fact.table} ==>|"{role}"| {dimension.table}' for role, dimension in fact.dimensions.items()]
    lines += [f"classDef {kind} fill:{colour},color:#000" for kind, colour in _STYLES.items()]
    return "\n    ".join(["flowchart LR", *lines])
