"""Where a drain's time goes: to each kind of statement, and to Python."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from heapq import nlargest
from operator import itemgetter
from typing import Any
from unittest.mock import patch

from django.db import connection

SHOWN = 12


class Profile:
    is_wanted = False  # Set before the rows' processes are forked.

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.counts: Counter[str] = Counter()
        self.driver_seconds = 0.0  # Python's own, while inside a statement.

    def timed(self, kind: str, step: Callable[[], Any]) -> Any:
        began, busy = time.perf_counter(), time.thread_time()
        try:
            return step()
        finally:
            self.seconds[kind] += time.perf_counter() - began
            self.driver_seconds += time.thread_time() - busy
            self.counts[kind] += 1

    def execute(self, execute: Callable[..., Any], sql: str, *more: Any) -> Any:
        return self.timed(_kind(sql), partial(execute, sql, *more))

    def lines(self, total: float, busy: float) -> Iterator[str]:
        def line(seconds: float, what: str) -> str:
            return f"    {seconds / total:4.0%} {1000 * seconds:7,.0f} ms  {what}"

        waited, python = sum(self.seconds.values()), busy - self.driver_seconds
        yield line(waited, f"{self.counts.total():,} statements, of which:")
        for kind, seconds in nlargest(SHOWN, self.seconds.items(), key=itemgetter(1)):
            yield line(seconds, f"  {self.counts[kind]:,} {kind}")
        yield line(python, "Python between them")
        yield line(total - waited - python, "waiting for calls, other threads or a core")


@contextmanager
def profiled() -> Iterator[None]:
    if not Profile.is_wanted:
        yield
        return
    profile, began, busy = Profile(), time.perf_counter(), time.thread_time()
    commit = partial(profile.timed, "COMMIT", connection.commit)
    with connection.execute_wrapper(profile.execute), patch.object(connection, "commit", commit):
        yield
    print("  Profile of a drain:")
    print(
        *profile.lines(time.perf_counter() - began, time.thread_time() - busy), sep="\n", flush=True
    )


def _kind(sql: str) -> str:
    table = re.search(r'(?:FROM|INTO|UPDATE) "(\w+)"', sql)
    verb = "LOCK" if re.search(r"FOR (NO KEY )?UPDATE", sql) else sql.split(None, 1)[0]
    return f"{verb} {table[1]}" if table else " ".join(re.findall(r"\w+", sql)[:2])
