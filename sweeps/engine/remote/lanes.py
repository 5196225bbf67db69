"""Records with the same parent, such as an order's payments, never have calls at the same time."""

from collections.abc import Container, Hashable
from typing import Any

from sweeps.db import retries
from sweeps.engine import claims
from sweeps.engine.job import Job


class Lanes:
    """A lane allows one call at a time. A record uses its parent's lane, or else its own."""

    def __init__(self, job: Job) -> None:
        self.pass_ = job.pass_
        may_overlap = job.pass_.kind == "remote" and job.context.settings.concurrency > 1
        self.are_shared = may_overlap and job.pass_.due.lock is not None
        self.parents: dict[str, Any] = {}  # By key, for records that are taken but not started.

    def free(self, keys: list[str], busy: Container[Hashable]) -> list[str]:
        """The first key in each lane that is not busy."""
        self._read(keys)
        first: dict[Hashable, str] = {}
        for key in keys:
            first.setdefault(self._of(key), key)
        return [key for lane, key in first.items() if lane not in busy]

    def enter(self, key: str) -> Hashable:
        self._read([key])
        lane = self._of(key)
        self.forget(key)
        return lane

    def forget(self, key: str) -> None:
        self.parents.pop(key, None)

    def _of(self, key: str) -> Hashable:
        parent = self.parents.get(key)
        return key if parent is None else (parent,)

    def _read(self, keys: list[str]) -> None:
        if self.are_shared and (new := [key for key in keys if key not in self.parents]):
            found = retries.read_all_workspaces(lambda: claims.parents(self.pass_, new))
            self.parents |= dict.fromkeys(new) | found
