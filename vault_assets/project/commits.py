"""The project as a git commit has it."""

import subprocess
import tarfile
from io import BytesIO
from pathlib import Path

from vault_assets.codegen.settings import project_settings
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project


def project_at(project: Project, ref: str, folder: Path) -> Project:
    """Written to the folder, and pointed at this project's archive. The repository and its index stay as they are."""

    def git(*arguments: str) -> bytes:
        try:
            done = subprocess.run(["git", *arguments], cwd=project.root, capture_output=True)
        except FileNotFoundError:
            raise VaultError("Comparing with a commit needs git.") from None
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip() or f"git knows no commit {ref!r}; is it fetched?"
            raise VaultError(f"Cannot compare with {ref!r}: {cause}")
        return done.stdout

    commit = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    earlier = Project(folder, archive=project.archive_url)
    folder.mkdir(parents=True)
    if git("ls-tree", commit):  # the commit may be from before the project
        with tarfile.open(fileobj=BytesIO(git("archive", commit, "--", ".", ":!landing", ":!data"))) as files:
            files.extractall(folder, filter="data")
    if not earlier.model_file.exists():
        earlier.model_file.write_text("sources: {}")
    packages = project_settings(project).get("packages-install-path", "dbt_packages")
    for name in (packages, "dbt_project.yml"):  # git does not hold the first
        if (project.root / name).exists() and not (folder / name).exists():
            (folder / name).symlink_to(project.root / name)
    return earlier
