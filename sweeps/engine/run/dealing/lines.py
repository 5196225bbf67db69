"""Order the records so that none starves: untried before retries, and oldest first.

A lane's records form queues, each a `Line`, which are read a page at a time by keyset pagination.
So memory stays flat, and a record that somebody else has locked is skipped only once.
"""

from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any, Self

from django.db.models import (
    Count,
    Exists,
    Expression,
    F,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
)
from django.db.models.functions import Cast, Coalesce

from sweeps.db import retries
from sweeps.db.sql import Statement, compiled, select
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass
from sweeps.engine import brake, selection
from sweeps.engine.job import Job, LaneId
from sweeps.engine.run.survey import Survey
from sweeps.models import Backoff, Operation, PassResult, Release
from sweeps.scheduling import routing


@dataclass
class Line:
    lane: LaneId
    rows: QuerySet[Any]  # Shared by many lines. Has `sweeps_place` (the order), key and lane.
    # Starts at the survey's count, so that no more records are taken than the brake has counted.
    left: int
    is_retry: bool = False
    is_late: bool = False  # It was counted during the run, after the survey.
    last_taken: tuple[str | None, Any] = (None, None)  # The place and id of the last record taken.

    @classmethod
    def of_retries(cls, job: Job, lane: LaneId, count: int) -> Self:
        ready = _ready(job.pass_, job.context.now, is_routed=False)
        return cls(lane, ready.filter(crashes=0), count, is_retry=True)

    def take(self, count: int) -> list[str]:
        wanted = min(count, self.left)
        read = partial(_next, self.rows, count, **self._position)
        taken = retries.read_all_workspaces(read)[:wanted]
        self.left = self.left - wanted if len(taken) == wanted else 0
        if taken:
            self.last_taken = taken[-1][:2]
        return [key for _, _, key in taken]

    def sample(self, place: float) -> list[str]:
        """The key at this fraction of the rest of the line, if there is one. It stays in line."""
        from_end = int((1 - place) * (self.left - 1))
        keys = _rest(self.rows, **self._position).reverse().values_list("sweeps_key", flat=True)
        return retries.read_all_workspaces(lambda: list(keys[from_end : from_end + 1]))

    @property
    def _position(self) -> dict[str, Any]:
        place, pk = self.last_taken
        return self.lane._asdict() | {"parent": self.lane.parent or None, "place": place, "pk": pk}


@compiled
def _next(rows: QuerySet[Any], count: int, **position: Any) -> Statement[list[Any]]:
    # Read the place as text, which the database accepts back even if Python cannot parse the time.
    as_text = Cast("sweeps_place", TextField())
    return select(_rest(rows, **position).values_list(as_text, "pk", "sweeps_key")[:count])


def _rest(
    rows: QuerySet[Any],
    workspace_id: int | None,
    parent: str | None,
    connection_id: int | None,
    place: str | None,
    pk: Any,
) -> QuerySet[Any]:
    rows = rows.filter(sweeps_workspace=workspace_id, sweeps_connection=connection_id)
    rows = rows.order_by("sweeps_place", "pk")
    if parent is not None:
        rows = rows.filter(sweeps_parent=parent)
    if place is not None:
        text = place if isinstance(place, Expression) else Value(place)
        is_past = Q() if pk is None else Q(sweeps_place__gt=text) | Q(pk__gt=pk)
        rows = rows.filter(is_past, sweeps_place__gte=text)
    return rows


def untried(survey: Survey) -> list[Line]:
    """The records with no back-off. Workspaces that the last run did not finish go first."""
    backlogs = {pk: each for pk, each in survey.census.untried.items() if survey.covers(pk)}
    if not backlogs:
        return []
    pass_, type_ = survey.pass_, survey.pass_.record_type
    # `any_tried` is evaluated once, and usually saves a back-off search for each record.
    any_tried = Q(Exists(Backoff.objects.filter(pass_name=pass_.full_name)))
    records = survey.records().filter(~(any_tried & selection.has(pass_, Backoff.objects.all())))
    if survey.is_routed:
        records = routing.routed(pass_, records)
    else:
        records = records.alias(sweeps_connection=routing.DEFAULT)
    everything = records.annotate(sweeps_key=type_.key_sql).alias(
        sweeps_place=F("pk") if pass_.due.at is None else F(AT),
        sweeps_workspace=type_.workspace_sql,
        sweeps_parent=_parent(pass_),
    )
    released = everything
    if survey.braking.held:
        released = everything.filter(brake.lets_through(pass_, survey.context))

    in_order = sorted(backlogs, key=lambda pk: (_oldest_first(backlogs[pk]), pk or 0))
    counts = [(LaneId(pk), backlogs[pk].count) for pk in in_order]
    lines = []
    if pass_.has_lane_per_parent or survey.is_routed:
        counts = _count_by_lane(everything)
    for lane, count in counts:
        if backlog := backlogs.get(lane.workspace_id):
            rows = released if lane.workspace_id in survey.braking.held else everything
            # Starting at the oldest of them passes over the parked records before it.
            start = backlog.first if survey.census.waiting[lane.workspace_id] else None
            lines.append(Line(lane, rows, min(count, backlog.count), last_taken=(start, None)))
    if len(lines) > 1:
        turns = {pk: place for place, pk in enumerate(_previous_turns(pass_.full_name))}
        lines.sort(key=lambda line: turns.get(line.lane.workspace_id, len(turns)))
    return lines


def to_retry(
    survey: Survey, *, suspects: bool = False, after: datetime | None = None
) -> list[Line]:
    """The records whose back-off has ended, those that have waited longest first."""
    ready = _ready(survey.pass_, survey.context.now, is_routed=survey.is_routed)
    if survey.is_routed:
        ready = ready.filter(routing.can_call(survey.pass_.service, F("sweeps_connection")))
    ready = ready.filter(next_try_at__gt=after) if after else ready
    everything = ready.exclude(crashes=0) if suspects else ready.filter(crashes=0)
    released, held = past_the_brake(everything), survey.braking.held
    return [
        Line(lane, released if lane.workspace_id in held else everything, count, is_retry=True)
        for lane, count in _count_by_lane(everything)
        if survey.covers(lane.workspace_id)
    ]


def _ready(pass_: Pass, now: datetime, *, is_routed: bool) -> QuerySet[Any]:
    parent: Any = _parent(pass_)
    if pass_.has_lane_per_parent:
        model = pass_.due.model
        record = model._default_manager.filter(pk=Cast(OuterRef("record_id"), model._meta.pk))
        parent = Coalesce(Subquery(record.values_list(parent)), Value(""), output_field=TextField())
    ready = Backoff.objects.ready(now).filter(pass_name=pass_.full_name)
    return ready.annotate(sweeps_key=F("record_id")).alias(
        sweeps_place=F("next_try_at"),
        sweeps_workspace=F("workspace"),
        sweeps_parent=parent,
        sweeps_connection=routing.of_backoff(pass_) if is_routed else routing.DEFAULT,
    )


def _parent(pass_: Pass) -> Cast:
    return Cast(str(pass_.due.lock) if pass_.has_lane_per_parent else Value(""), TextField())


def _count_by_lane(rows: QuerySet[Any]) -> list[tuple[LaneId, int]]:
    lanes = rows.values(
        lane_workspace=F("sweeps_workspace"),
        lane_parent=F("sweeps_parent"),
        lane_connection=F("sweeps_connection"),
    )
    counts = lanes.annotate(
        lane_count=Count("*"), lane_first=Cast(Min(F("sweeps_place")), TextField())
    )
    in_order = counts.order_by("lane_first").values_list(
        "lane_count", "lane_workspace", "lane_parent", "lane_connection"
    )
    return [(LaneId(*lane), count) for count, *lane in in_order]


def past_the_brake(backoffs: QuerySet[Any]) -> QuerySet[Any]:
    """The back-offs that a brake does not hold: released, or with an unfinished call."""
    same = {"pass_name": OuterRef("pass_name"), "record_id": OuterRef("record_id")}
    return backoffs.filter(
        Exists(Release.objects.filter(**same))
        | Exists(Operation.objects.unfinished().filter(**same))
    )


def _oldest_first(backlog: selection.Backlog) -> tuple[date, ...]:
    return (backlog.oldest,) if backlog.oldest else ()


def _previous_turns(pass_name: str) -> list[int | None]:
    results = PassResult.objects.filter(pass_name=pass_name, run__whole=True).order_by("-id")
    return results.values_list("turns", flat=True).first() or []
