"""Draft a vault.yml from the files in the landing folder."""

from collections.abc import Callable

from vault_assets.archive.storage import Folder
from vault_assets.intake.scratch import scratch_db
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.suggest.draft import write_draft
from vault_assets.suggest.keys import find_shape
from vault_assets.suggest.profile import Profile, profile_source
from vault_assets.suggest.relations import find_hubs


def suggest_model(project: Project, on_progress: Callable[[str], None]) -> str:
    landing = Folder(project.landing_url)
    folders = sorted({path.partition("/")[0] for path in landing.files() if "/" in path})
    profiles: list[Profile] = []
    notes: list[str] = []
    with scratch_db() as scratch:
        for folder in folders:
            on_progress(folder)
            if profile := profile_source(scratch, landing, folder, f"source_{len(profiles)}", notes):
                profiles.append(profile)
        if not profiles:
            raise VaultError("\n".join([f"No readable files in {landing.url}/<source>/.", *notes]))
        shapes = [find_shape(scratch, profile) for profile in profiles]
        return write_draft(shapes, find_hubs(scratch, shapes), notes)
