"""The product against its baselines on one backlog. A trial counts only if its end state agrees."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.tasks import async_task

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require
from benchmarks.frame.databases import Database
from benchmarks.frame.profile import profiled
from sweeps.db.sql import among
from sweeps.declare.passes import pass_named
from sweeps.declare.registry import record_type
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Event, SweepException
from tests.support.servers.postgres import APPLICATION, OWNER

PRODUCT, SQL, LOOP, TASKS = "product", "hand-written SQL", "ORM loop", "task per record"
SAMPLE = 400  # How many records a baseline takes that goes one at a time.

State = Mapping[str, QuerySet[Any, Any]]


@dataclass(frozen=True)
class Workload:
    pass_name: str
    due: Callable[[datetime], QuerySet[Any]]  # As the baselines select them, oldest first.
    change: Callable[[Any, datetime], object]  # What they do to one that they have locked.
    state: Callable[[list[int]], State]  # All that working on these records may have changed.
    sql: Callable[[datetime], None] | None = None  # The whole backlog, in one transaction.
    # For a rule that is slow to build: a wider one to lock by, after which `change` tests the rest.
    claimed: Callable[[datetime], QuerySet[Any]] | None = None

    def repair(self, pk: int) -> None:
        """One record in a transaction of its own, if it is still due and nobody else has it."""
        now = timezone.now()
        with transaction.atomic():
            this = (self.claimed or self.due)(now).filter(pk=pk).order_by()
            for record in this.select_for_update(skip_locked=True, of=("self",)):
                self.change(record, now)


def drain(pass_name: str) -> float:
    """Do what `sweep --drain` does once its process has started, and return the seconds."""
    pass_, began = pass_named(pass_name), time.perf_counter()
    with profiled():
        runs.run(Plan(pass_.sweep, only_passes=[pass_], drain=True))
    return time.perf_counter() - began


def audit(record: Any, kind: str, now: datetime, **payload: Any) -> None:
    """A baseline's event."""
    Event.objects.create(
        workspace_id=record.workspace_id,
        kind=kind,
        at=now,
        actor="system",
        record_type=record._meta.label_lower,
        record_id=str(record.pk),
        record_ref=getattr(record, str(record_type(type(record)).ref)),
        payload=payload,
    )


def events_of(model: type[Model], pks: list[int]) -> QuerySet[Any, Any]:
    events = Event.objects.filter(
        among("record_id", map(str, pks)), record_type=model._meta.label_lower
    )
    return events.values_list("workspace", "record_id", "record_ref", "kind", "actor", "payload")


def require_the_same(
    first: str, agreed: dict[str, Counter[str]], name: str, state: dict[str, Counter[str]]
) -> None:
    for part, rows in state.items():
        theirs, ours = [*(agreed[part] - rows)][:2], [*(rows - agreed[part])][:2]
        require(not (theirs or ours), f"In {part}, {first} left {theirs} and {name} {ours}.")


class Contest:
    def __init__(
        self, bench: Bench, workload: Workload, data: Database, poison: Set[int] = frozenset()
    ) -> None:
        self.bench, self.workload, self.data, self.poison = bench, workload, data, poison
        with data.connected(OWNER):
            self.backlog = self._due(None)
            self.sample = self.backlog[: bench.sized(SAMPLE, least=10)]
            others = workload.due(timezone.now()).model._default_manager.order_by("pk")
            others = others.exclude(among("pk", self.backlog)).values_list("pk", flat=True)
            self.bystanders = list(others[: len(self.sample)])
            self.untouched = self._state(self.sample)
        self.agreed: dict[int, tuple[str, dict[str, Counter[str]]]] = {}

    def speeds(self, *baselines: str) -> dict[str, float]:
        """Each one's median of records a second, the product's included."""
        trials = {name: (self.data, partial(self._trial, name)) for name in (PRODUCT, *baselines)}
        self.bench.notes.append(
            f"{len(self.backlog):,} were due. One at a time, a baseline took the oldest "
            f"{len(self.sample):,}. All end states agreed."
        )
        return {name: each["records/s"] for name, each in self.bench.interleave(trials).items()}

    def _trial(self, name: str, database: Database) -> Figures:
        work = {PRODUCT: self._product, SQL: self._sql, LOOP: self._loop, TASKS: self._tasks}[name]
        # The baselines are spared row-level security.
        with database.connected(APPLICATION if name == PRODUCT else OWNER):
            seconds = work(database)
        pks = self.backlog if name in (PRODUCT, SQL) else self.sample
        with database.connected(OWNER):
            left = {*self.poison, *self.backlog[len(pks) :]}
            require(set(self._due(None)) == left, f"The {name} left other records due.")
            self._compare(name, self.sample)
            if name in (PRODUCT, SQL) and self.workload.sql:
                self._compare(name, self.backlog)
            if name == PRODUCT:
                failures = SweepException.objects.filter(kind=SweepException.RECORD_FAILED)
                blamed = set(map(int, failures.values_list("record_id", flat=True)))
                require(blamed == self.poison, "Other records failed than the poisoned ones.")
        return {"records/s": len(pks) / seconds, "s": seconds}

    def _product(self, database: Database) -> float:
        return drain(self.workload.pass_name)

    def _sql(self, database: Database) -> float:
        assert self.workload.sql
        began = time.perf_counter()
        with transaction.atomic():
            self.workload.sql(timezone.now())
        return time.perf_counter() - began

    def _loop(self, database: Database) -> float:
        began = time.perf_counter()
        for pk in self._due(len(self.sample)):
            try:
                self.workload.repair(pk)
            except IntegrityError:
                require(pk in self.poison, f"The loop failed on {pk}, which is not poisoned.")
        return time.perf_counter() - began

    def _tasks(self, database: Database) -> float:
        """From the first task being queued for an idle cluster until the last one is done."""
        env = database.env(OWNER) | {"DJANGO_SETTINGS_MODULE": "benchmarks.workloads.cluster"}
        broker, repair = ORM("baseline"), self.workload.repair
        queue = broker.get_connection()
        with processes.running(env, "qcluster") as cluster:
            async_task(repair, 0, broker=broker)  # No such record, but the code gets loaded.
            cluster.wait_until(lambda: not queue.exists())
            began = time.perf_counter()
            with transaction.atomic():
                for pk in self._due(len(self.sample)):
                    async_task(repair, pk, broker=broker)
            cluster.wait_until(lambda: not queue.exists())
            return time.perf_counter() - began

    def _due(self, most: int | None) -> list[int]:
        return list(self.workload.due(timezone.now()).values_list("pk", flat=True)[:most])

    def _state(self, pks: list[int]) -> dict[str, Counter[str]]:
        state = self.workload.state(pks + self.bystanders)
        return {part: Counter(map(repr, rows)) for part, rows in state.items()}

    def _compare(self, name: str, pks: list[int]) -> None:
        state = self._state(pks)
        require(state != self.untouched, f"The {name} changed nothing that is compared.")
        require_the_same(*self.agreed.setdefault(len(pks), (name, state)), name, state)
