"""Order the records so that none starves: untried before retries, and oldest first.

Each workspace's records form a queue, a `Line`, which is read one turn at a time by keyset
pagination. So memory stays flat, and a record that somebody else has locked is skipped only once.
"""

from collections import deque
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from django.db.models import (
    Count,
    Exists,
    Expression,
    F,
    Min,
    OuterRef,
    Q,
    QuerySet,
    TextField,
    Value,
)
from django.db.models.functions import Cast

from sweeps.db import retries
from sweeps.db.sql import Statement, compiled, select
from sweeps.declare.due import AT
from sweeps.engine import brake, selection
from sweeps.engine.run.survey import Survey
from sweeps.models import Backoff, Operation, PassResult, Release


@dataclass
class Line:
    workspace_id: int | None
    rows: QuerySet[Any]  # Shared by all lines. Has `sweeps_place` (the order), key and workspace.
    # Starts at the survey's count, so that no more records are taken than the brake has counted.
    left: int
    last_taken: tuple[str | None, Any] = (None, None)  # The place and id of the last record taken.
    is_quick: bool = False  # Whether the line's last try was quick.
    is_dropped: bool = False
    passed_over: list[str] = field(default_factory=list)  # Taken, but their lane is busy.

    @property
    def has_more(self) -> bool:
        return not self.is_dropped and bool(self.left or self.passed_over)

    def drop(self) -> None:
        self.is_dropped = True

    def take(self, count: int) -> list[str]:
        wanted = min(count, self.left)
        place, pk = self.last_taken
        read = partial(_next, self.rows, count, workspace_id=self.workspace_id, place=place, pk=pk)
        taken = retries.read_all_workspaces(read)[:wanted]
        self.left = self.left - wanted if len(taken) == wanted else 0
        if taken:
            self.last_taken = taken[-1][:2]
        return [key for _, _, key in taken]


@compiled
def _next(
    rows: QuerySet[Any], count: int, *, workspace_id: int | None, place: str | None, pk: Any
) -> Statement[list[Any]]:
    rows = rows.filter(sweeps_workspace=workspace_id).order_by("sweeps_place", "pk")
    if place is not None:
        text = place if isinstance(place, Expression) else Value(place)
        rows = rows.filter(Q(sweeps_place__gt=text) | Q(pk__gt=pk), sweeps_place__gte=text)
    # Read the place as text, which the database accepts back even if Python cannot parse the time.
    as_text = Cast("sweeps_place", TextField())
    return select(rows.values_list(as_text, "pk", "sweeps_key")[:count])


def untried(survey: Survey) -> deque[Line]:
    """The records with no back-off. Workspaces that the last run did not finish go first."""
    if not survey.backlogs:
        return deque()
    pass_, type_ = survey.pass_, survey.pass_.record_type
    # `any_tried` is evaluated once, and usually saves a back-off search for each record.
    any_tried = Q(Exists(Backoff.objects.filter(pass_name=pass_.full_name)))
    records = survey.records().filter(~(any_tried & selection.has(pass_, Backoff.objects.all())))
    everything = records.annotate(sweeps_key=type_.key_sql).alias(
        sweeps_place=F("pk") if pass_.due.at is None else F(AT),
        sweeps_workspace=type_.workspace_sql,
    )
    released = everything
    if survey.braking.held:
        released = everything.filter(brake.lets_through(pass_, survey.context))

    backlogs = selection.backlogs(pass_, records) if survey.has_leftovers else survey.backlogs
    lines = []
    for pk in sorted(backlogs, key=lambda pk: (_oldest_first(backlogs[pk]), pk or 0)):
        if survey.covers(pk) and pk in survey.backlogs:
            rows = released if pk in survey.braking.held else everything
            count = min(backlogs[pk].count, survey.backlogs[pk].count)
            lines.append(Line(pk, rows, count))
    if len(lines) > 1:
        turns = {pk: place for place, pk in enumerate(_previous_turns(pass_.full_name))}
        lines.sort(key=lambda line: turns.get(line.workspace_id, len(turns)))
    return deque(lines)


def to_retry(survey: Survey, *, suspects: bool = False) -> deque[Line]:
    """The records whose back-off has ended, those that have waited longest first."""
    pass_name = survey.pass_.full_name
    ready = Backoff.objects.ready(survey.context.now).filter(pass_name=pass_name)
    ready = ready.exclude(crashes=0) if suspects else ready.filter(crashes=0)
    everything = ready.annotate(
        sweeps_place=F("next_try_at"), sweeps_key=F("record_id"), sweeps_workspace=F("workspace")
    )
    released = past_the_brake(everything)
    workspace_ids = ready.values("workspace").annotate(count=Count("*"), first=Min("next_try_at"))
    return deque(
        Line(pk, released if pk in survey.braking.held else everything, count)
        for pk, count in workspace_ids.order_by("first").values_list("workspace", "count")
        if survey.covers(pk)
    )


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
