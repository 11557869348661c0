"""A copy of the published Parquet files where an engine on other machines reads them."""

from vault_assets.archive.storage import Folder
from vault_assets.model.project import Project


def mirror(project: Project, source: str, *, has_changed: bool) -> None:
    """An engine takes a missing file for one without rows, so the copy is checked before every load."""
    if not project.typed_url:
        return
    local, remote = Folder(str(project.typed)), Folder(project.typed_url)
    rows = f"rows/{source}"
    wanted, present = (local / rows).files(), (remote / rows).files()
    for name, stat in wanted.items():
        if name not in present or present[name].size != stat.size:
            remote.store(project.typed / rows / name, f"{rows}/{name}")
    for name in (f"rejects/{source}.parquet", f"deliveries/{source}.parquet"):
        if has_changed or not remote.exists(name):
            remote.store(project.typed / name, name)
    for name in present.keys() - wanted.keys():
        remote.remove(f"{rows}/{name}")
