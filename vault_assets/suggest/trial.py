"""Take the landing files in by a draft, in a scratch folder, to see whether it would hold any."""

from collections.abc import Callable

from vault_assets.intake.pipeline import Intake
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.base import Collecting
from vault_assets.model.errors import VaultError
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project

_HOLDS_SHOWN = 3


def questions_on(draft: str, landing: str, scratch: ScratchDb, on_progress: Callable[[str], None]) -> list[str]:
    (folder := scratch.file()).mkdir()
    project = Project(folder, archive=str(folder / "data" / "archive"), landing=landing)
    project.model_file.write_text(draft, "utf-8")
    try:
        vault = load_vault(project.model_file)
    except VaultError as error:
        return [f"QUESTION: the draft is not valid yet: {str(error).partition(': ')[2]}"]
    questions = []
    for source in vault.sources.values():
        intake = Intake(project, vault, source)
        with scratch.tidying():
            outcome = intake.take_in(Collecting(intake.archive, intake.archive.ledger(), scratch, None), on_progress)
        questions += [
            f"QUESTION: by this draft, {each}" for each in outcome.summary.problems(source.name)[:_HOLDS_SHOWN]
        ]
        if rejected := outcome.summary.rejected:
            file, (_, first) = next(iter(rejected.items()))
            count = sum(count for count, _ in rejected.values())
            questions.append(f"CHECK: {count:,} row(s) of {source.name} would be rejected; first {file}, {first}")
    return questions
