"""One writer at a time. The system frees the lock when its holder dies."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from vault_assets.model.project import Project


def _lock(project: Project) -> FileLock:
    return FileLock(project.data / "vault.lock", thread_local=False)


@contextmanager
def locked(project: Project, log: Callable[[str], None]) -> Iterator[None]:
    lock = _lock(project)
    try:
        lock.acquire(timeout=0.2)
    except Timeout:
        log("Waiting for another run of this vault to finish.")
        lock.acquire()
    try:
        shutil.rmtree(project.cache / "scratch", ignore_errors=True)  # what a killed run left
        yield
    finally:
        lock.release()


@contextmanager
def locked_if_free(project: Project) -> Iterator[bool]:
    lock = _lock(project)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def is_locked(project: Project) -> bool:
    if not project.data.exists():
        return False
    with locked_if_free(project) as is_free:
        return not is_free
