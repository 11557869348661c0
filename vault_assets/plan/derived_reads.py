"""A source may read a model that is built on the vault's own tables. Its archived reads outlast a withdrawal."""

import shlex

from vault_assets.archive.deliveries import Deliveries
from vault_assets.model.errors import some
from vault_assets.project.graph import Graph

_COMMANDS_SHOWN = 20


def reads_on_withdrawn_files(graph: Graph) -> list[str]:
    """For each such source, its loaded reads from while a file was loaded that is withdrawn now, with the remedy."""
    lines = []
    for id in (id for id, source in graph.sources.items() if source.spec.model):
        loaded = Deliveries(source := graph.sources[id], graph.intake(id).archive.ledger()).loaded.values()
        reads = [entry for revision in loaded for entry in revision.entries if not entry.is_history]
        files, commands = set(), {}
        for other in graph.ancestors([id]) & graph.sources.keys() - {id}:
            ledger = graph.intake(other).archive.ledger()
            loaded_at = {
                number: each.at for each in ledger.verdicts[::-1] if each.status == "loaded" for number in each.entries
            }
            withdrawn_at = {each.entry: each.at for each in ledger.decisions if each.action == "withdraw"}
            for number in ledger.withdrawn() & loaded_at.keys():
                for read in (each for each in reads if loaded_at[number] <= each.received_at <= withdrawn_at[number]):
                    files.add(f"{graph.nodes[other].name}/{ledger.entry(number).file}")
                    commands[read.number] = (
                        f"`vault withdraw {shlex.quote(f'{source.name}/{read.file}')} --entry {read.number}`"
                    )
        if commands:
            shown = ", ".join(commands[number] for number in sorted(commands)[:_COMMANDS_SHOWN])
            lines.append(
                f"Source {source.name} has {len(commands):,} read(s) that stood on the withdrawn {some(files)}. "
                f"To take them back too, run {shown}. A computed satellite would follow by itself."
            )
    return lines
