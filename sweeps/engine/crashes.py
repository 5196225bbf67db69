"""Find and park a record that crashes or hangs its process.

A run stores which records it is about to try, in `Run.in_progress`. If it crashes, the next run
marks those records as suspects, which are tried alone and after everything else. One crash proves
nothing, as processes get killed for many reasons. `Watchdog` turns a hang into a crash.
"""

import faulthandler
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from django.db import IntegrityError

from sweeps.db.retries import read_all_workspaces, retry_transient
from sweeps.db.sql import Statement, among, compiled, update
from sweeps.declare.passes import Pass, find_pass
from sweeps.engine.locks import Lock
from sweeps.models import Backoff, Run
from sweeps.outcomes import GiveUp

CRASHES_TO_PARK = 3
LOCAL_SECONDS = 120
REMOTE_SECONDS = 300  # For a call and its lookup, with room for two at the longest time-out.

_STDERR = 2


class KillsItsProcess(GiveUp):
    def __init__(self) -> None:
        super().__init__(
            "The process died or hung three times while it worked on this record, twice on this "
            "record alone. The process's log may show why. Retry tries the record once more."
        )


@dataclass
class InProgress:
    """Keeps `Run.in_progress` up to date. It maps each pass to pairs of a workspace and a key."""

    run: Run
    # For each pass, a function that lists the records that have a call under way.
    calls: dict[str, Callable[[], list[tuple[int | None, str]]]] = field(default_factory=dict)
    stored: dict[str, set[tuple[int | None, str]]] = field(default_factory=dict)

    def store(self, pass_: Pass, workspace_id: int | None, keys: Sequence[str]) -> None:
        """Before a try, commit these keys, along with those of the calls under way."""
        records = {(workspace_id, key) for key in keys}
        if records <= self.stored.get(pass_.full_name, set()):
            return
        listed = {name: calls for name, under_way in self.calls.items() if (calls := under_way())}
        listed.setdefault(pass_.full_name, []).extend((workspace_id, key) for key in keys)
        retry_transient(partial(_store_in_progress, run=self.run.pk, in_progress=listed))
        self.run.in_progress = listed
        self.stored = {name: set(each) for name, each in listed.items()}

    def forget(self) -> None:
        """Make the next `store` replace what is stored, even if that includes its keys."""
        self.stored = {}


@compiled
def _store_in_progress(*, run: int, in_progress: dict[str, Any]) -> Statement[int]:
    return update(Run.objects.filter(pk=run, status=Run.Status.RUNNING), in_progress=in_progress)


def find_crashed_records(lock: Lock, crashed: Run, now: datetime) -> None:
    """Mark the records that a crashed run was processing as suspects."""
    keys_of = defaultdict(list)
    for pass_name, records in (crashed.in_progress or {}).items():
        for workspace_id, key in records if find_pass(pass_name) else ():
            keys_of[pass_name, workspace_id].append(key)
    why = "A run crashed while processing this record, so it will be tried alone."
    for (pass_name, workspace_id), repeated in keys_of.items():
        keys = list(dict.fromkeys(repeated))
        # Counted outside the write, which is repeated if the reply to its commit is lost.
        before = read_all_workspaces(partial(_crashes_so_far, pass_name, keys))
        new = partial(Backoff, workspace_id=workspace_id, pass_name=pass_name, why=why)
        suspects = [new(record_id=k, next_try_at=now, crashes=before.get(k, 0) + 1) for k in keys]
        with suppress(IntegrityError):  # The workspace has since been deleted.
            lock.write(workspace_id, partial(_store_suspects, suspects, now))


def _crashes_so_far(pass_name: str, keys: list[str]) -> dict[str, int]:
    backoffs = Backoff.objects.filter(among("record_id", keys), pass_name=pass_name)
    return dict(backoffs.values_list("record_id", "crashes"))


def _store_suspects(suspects: list[Backoff], now: datetime) -> None:
    """Store the crash counts. A record that was waiting or parked keeps its next try.

    A record on its second crash, which was tried alone, moves behind the other suspects.
    """
    Backoff.objects.bulk_create(
        suspects,
        update_conflicts=True,
        unique_fields=["pass_name", "record_id"],
        update_fields=["workspace", "crashes"],
    )
    again = [each.pk for each in suspects if each.crashes == CRASHES_TO_PARK - 1]
    Backoff.objects.ready(now).filter(pk__in=again).update(next_try_at=now)


@dataclass(frozen=True)
class Watchdog:
    """Ends the process if its block hangs, after printing a traceback.

    Nothing gentler interrupts a loop in C, or frees SQLite's write lock.
    """

    pass_: Pass
    is_on: bool

    def __enter__(self) -> None:
        self.restart()

    def __exit__(self, *_: object) -> None:
        if self.is_on:
            faulthandler.cancel_dump_traceback_later()

    def restart(self, since: float | None = None) -> None:
        """Restart the timer inside the block, as if at this monotonic time."""
        if self.is_on:
            seconds = REMOTE_SECONDS if self.pass_.kind == "remote" else LOCAL_SECONDS
            left = seconds - (time.monotonic() - since if since else 0)
            faulthandler.dump_traceback_later(max(left, 0.001), file=_STDERR, exit=True)
