"""A place beside a server warehouse for what runs remember, and for their lock. Every copy of the project sees it."""

import _thread
import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event, Thread
from typing import Protocol

from vault_assets.archive.storage import Folder

RENEW_SECONDS = 10.0
LEASE_SECONDS = 60.0


class Store(Protocol):
    def versions(self) -> dict[str, str]:
        """By each item's name, a text that changes when the item is written."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def try_lock(self) -> AbstractContextManager[bool]:
        """Holds the lock for the block if it is free, and says whether it was."""

    def is_locked(self) -> bool: ...


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Keep a lock alive. If that fails, another run may take the lock, so this process is interrupted."""
    is_over = Event()

    def keep_alive() -> None:
        while not is_over.wait(RENEW_SECONDS):
            try:
                renew()
            except Exception:  # each driver has its own
                _thread.interrupt_main()
                return

    (thread := Thread(target=keep_alive, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


class FolderStore:
    """Object storage has no locks. So a run writes a claim, and has the lock if it then sees no other claim."""

    def __init__(self, folder: Folder) -> None:
        self.items, self.claims = folder / "items", folder / "claims"

    def versions(self) -> dict[str, str]:
        return {name: str(stat) for name, stat in self.items.files().items()}

    def read(self, name: str) -> bytes | None:
        return self.items.read(name)

    def write(self, name: str, content: bytes) -> None:
        self.items.write(name, content)

    @contextmanager
    def try_lock(self) -> Iterator[bool]:
        self.claims.write(own := uuid.uuid4().hex, own)
        try:
            times = {name: stat.modified for name, stat in self.claims.files().items()}
            now = times.pop(own)  # by the store's clock
            if is_free := all(time < now - LEASE_SECONDS for time in times.values()):
                for expired in times:
                    self._remove(expired)
                with renewing(lambda: self._renew(own)):
                    yield True
        finally:
            self._remove(own)
        if not is_free:
            time.sleep(random.random() / 2)  # two that have seen each other must not try again in step
            yield False

    def is_locked(self) -> bool:
        return any(stat.modified > time.time() - LEASE_SECONDS for stat in self.claims.files().values())

    def _renew(self, claim: str) -> None:
        self.claims.size(claim)  # raises if another run has taken it for expired
        self.claims.write(claim, claim)

    def _remove(self, claim: str) -> None:
        with suppress(FileNotFoundError):
            self.claims.remove(claim)
