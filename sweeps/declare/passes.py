"""Sweeps, their four kinds of pass, and the catalog of all that have been declared."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from django.db.models import Q, QuerySet

from sweeps.db.sql import M
from sweeps.declare.context import Context, Settings
from sweeps.declare.due import Due
from sweeps.declare.record_types import RecordType
from sweeps.declare.refreshes import Refresh
from sweeps.declare.registry import record_type
from sweeps.declare.services import BatchSteps, Service, Steps
from sweeps.outcomes import Later

Kind: TypeAlias = Literal["bulk", "each", "remote", "watch"]
BulkBody: TypeAlias = Callable[[QuerySet[M], Context], Later | None]
EachBody: TypeAlias = Callable[[M, Context], Later | None]
RemoteBody: TypeAlias = type[Steps[M]] | type[BatchSteps[M]]
WatchBody: TypeAlias = Callable[[M, Context], str]
OnParked: TypeAlias = Callable[[Any, Exception, Context], None]
Remark: TypeAlias = Callable[[QuerySet[Any]], str]

catalog: list[Sweep] = []


class Options(TypedDict, total=False):
    limit: int
    limit_per_workspace: int
    attempts: int
    brake_floor: int
    brake_when: Callable[[Context], Q]
    stranded_after: timedelta
    waiting_limit: timedelta
    service: Service
    on_parked: OnParked
    audit: bool
    phase: str
    metered: bool
    remark: Remark
    refresh: Refresh
    in_bulk: bool


@dataclass(frozen=True, eq=False)
class Pass:
    sweep: Sweep
    kind: Kind
    due: Due[Any]
    body: Any
    defaults: Settings
    service: Service
    on_parked: OnParked | None
    audit: bool  # Whether the engine writes an event per record when the body wrote none.
    phase: str = ""  # Passes of one phase are reported together, and share a workspace's limit.
    metered: bool = False  # The workspace's limit counts calls to `context.allowance.take`.
    brake_when: Callable[[Context], Q] | None = None  # The records that the brake applies to.
    remark: Remark | None = None  # Given workspaces, says why the pass may find nothing in them.
    refresh: Refresh | None = None
    in_bulk: bool = False  # For a watch whose records mostly share a text: report many at once.
    exception_kind: str = ""  # The kind and severity of the exceptions that a watch opens.
    severity: str = ""
    responsible: Sequence[str] = ()  # The passes that should repair a watch's records.
    scan: int | None = None  # How many records a watch looks at per run, if not all.

    @property
    def name(self) -> str:
        return str(self.body.__name__)

    @property
    def full_name(self) -> str:
        return f"{self.sweep.name}.{self.name}"

    @property
    def summary(self) -> str:
        return " ".join(inspect.cleandoc(self.body.__doc__ or "").partition("\n\n")[0].split())

    @property
    def is_bulk(self) -> bool:
        """Whether one transaction takes many records, with no call."""
        return self.kind == "bulk" or self.in_bulk

    @property
    def is_set_based(self) -> bool:
        """Whether a remote pass has `BatchSteps`."""
        return hasattr(self.body, "prepare_all") and not hasattr(self.body, "prepare")

    @property
    def has_lane_per_parent(self) -> bool:
        """Whether each parent (`Due.lock`) is a service of its own. See `Steps`."""
        return hasattr(self.body, "note_unavailable")

    @property
    def service_names(self) -> set[str]:
        """The services whose outage stops the pass."""
        services = (self.service, self.refresh and self.refresh.service)
        return {each.name for each in services if each}

    @cached_property
    def record_type(self) -> RecordType:
        return record_type(self.due.model)


class Sweep:
    """An ordered list of passes with a schedule. Declare it in an app's `passes.py`.

    In a `chained` sweep, when a pass itself fails in a workspace, later passes skip that workspace.
    """

    def __init__(self, name: str, *, every: timedelta, chained: bool = False) -> None:
        self.name = name
        self.every = every
        self.chained = chained
        self.workspace = ""  # Private. The slug of the only workspace that it is for, if any.
        self.passes: list[Pass] = []
        catalog.append(self)

    def __repr__(self) -> str:
        return f"<Sweep {self.name}>"

    def bulk(self, due: Due[M], **options: Unpack[Options]) -> Callable[[BulkBody[M]], BulkBody[M]]:
        """The function gets a queryset of one workspace's locked, still-due records."""
        return self._declare("bulk", due, **options)

    def each(self, due: Due[M], **options: Unpack[Options]) -> Callable[[EachBody[M]], EachBody[M]]:
        """The function gets one locked, still-due record."""
        return self._declare("each", due, **options)

    def remote(
        self, due: Due[M], **options: Unpack[Options]
    ) -> Callable[[RemoteBody[M]], RemoteBody[M]]:
        """The class has the three steps `prepare`, `call` and `settle`."""
        return self._declare("remote", due, **options)

    def watch(
        self,
        due: Due[M],
        *,
        kind: str,
        severity: str = "warning",
        responsible: Sequence[str] = (),
        scan: int | None = None,
        **options: Unpack[Options],
    ) -> Callable[[WatchBody[M]], WatchBody[M]]:
        """Keep an exception of `kind` open while a record matches. The function gives its text."""
        watching = {
            "exception_kind": kind,
            "severity": severity,
            "responsible": responsible,
            "scan": scan,
        }
        return self._declare("watch", due, watching, **options)

    def _declare(
        self,
        kind: Kind,
        due: Due[Any],
        watching: Mapping[str, Any] | None = None,
        *,
        service: Service | None = None,
        on_parked: OnParked | None = None,
        audit: bool = True,
        phase: str = "",
        metered: bool = False,
        brake_when: Callable[[Context], Q] | None = None,
        remark: Remark | None = None,
        refresh: Refresh | None = None,
        in_bulk: bool = False,
        **settings: Any,
    ) -> Callable[[Any], Any]:
        defaults = Settings(**settings)
        if service and kind == "remote":
            defaults = replace(defaults, concurrency=service.concurrency, rate=service.rate)

        def decorator(body: Any) -> Any:
            # A pass that names no service gets a breaker of its own.
            called = service or Service(f"{self.name}.{body.__name__}")
            options = (on_parked, audit, phase, metered, brake_when, remark, refresh, in_bulk)
            pass_ = Pass(self, kind, due, body, defaults, called, *options, **watching or {})
            self.passes.append(pass_)
            return body

        return decorator


def all_passes() -> Iterator[Pass]:
    for sweep in catalog:
        yield from sweep.passes


def find_sweep(name: str) -> Sweep | None:
    return next((sweep for sweep in catalog if sweep.name == name), None)


def find_pass(full_name: str) -> Pass | None:
    return next((pass_ for pass_ in all_passes() if pass_.full_name == full_name), None)


def pass_named(full_name: str) -> Pass:
    if (pass_ := find_pass(full_name)) is None:
        raise LookupError(f"No pass is named {full_name}.")
    return pass_
