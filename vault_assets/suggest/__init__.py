"""Draft a vault.yml from the files in the landing folder, or from dbt's relations."""

from collections.abc import Callable, Mapping, Sequence

from vault_assets.archive.storage import Folder
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.project import Project
from vault_assets.suggest.draft import write_draft
from vault_assets.suggest.files import profile_folder
from vault_assets.suggest.keys import find_shape
from vault_assets.suggest.profile import Profile, Relation, profile_relation
from vault_assets.suggest.relations import find_hubs
from vault_assets.suggest.trial import questions_on


def suggest_model(
    project: Project, on_progress: Callable[[str], None], encodings: Mapping[str, str] | None = None
) -> str:
    """`encodings` names the encoding of each source whose files are not UTF-8."""
    landing = Folder(project.landing_url)
    folders = sorted({path.partition("/")[0] for path in landing.files() if "/" in path})
    encodings = encodings or {}
    for name in encodings.keys() - folders:
        raise VaultError(f"Unknown landing folder {name!r}{hint(name, folders)}")
    profiles: list[Profile] = []
    notes: list[str] = []
    with scratch_db() as scratch:
        for folder in folders:
            on_progress(folder)
            if profile := profile_folder(
                scratch, landing, folder, f"source_{len(profiles)}", notes, encodings.get(folder)
            ):
                profiles.append(profile)
        if not profiles:
            raise VaultError("\n".join([f"No readable files in {landing.url}/<source>/.", *notes]))
        draft = _drafting(scratch, profiles, _own_models(project))
        return draft([*notes, *questions_on(draft(notes), project.landing_url, scratch, on_progress)])


def suggest_for_relations(project: Project, relations: Sequence[Relation], on_progress: Callable[[str], None]) -> str:
    profiles: list[Profile] = []
    with scratch_db() as scratch:
        for relation in relations:
            on_progress(relation.name)
            profiles.append(profile_relation(scratch, relation, [profile.name for profile in profiles]))
        return _drafting(scratch, profiles, _own_models(project))([])


def _drafting(scratch: ScratchDb, profiles: Sequence[Profile], models: set[str]) -> Callable[[Sequence[str]], str]:
    """Gives the draft with any notes at its top."""
    relations = find_hubs(scratch, shapes := [find_shape(scratch, profile) for profile in profiles])
    return lambda notes: write_draft(shapes, relations, notes, models)


def _own_models(project: Project) -> set[str]:
    return {path.stem for path in project.root.glob("models/**/*.sql") if path.parent.parent.name != "vault"}
