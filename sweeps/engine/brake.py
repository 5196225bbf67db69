"""The brake keeps a mistake, such as a bad import, from being applied to many records.

When more records are due than both `brake_floor` and ten times the pass's busiest hour of the last
week, the workspaces responsible are held. They stay held until the count falls, or until a person
releases the records. A "trial" releases only some of them.
"""

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet, Sum
from django.db.models.functions import TruncHour

from sweeps.db.sql import insert_from
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.journal import exceptions
from sweeps.models import Backoff, Held, PassResult, Release, SweepException
from sweeps.text.wording import counted

HISTORY = timedelta(days=7)
MULTIPLE = 10


@dataclass(frozen=True)
class Decision:
    normal: int = 0  # The most that may be due before the brake holds any.
    held: dict[int | None, int] = field(default_factory=dict)  # Unreleased records per workspace.
    reported: frozenset[int | None] = frozenset()  # Workspaces with an open brake exception.

    def explain(self, held: int, noun: str) -> str:
        together = "" if held > self.normal else ", counting other workspaces and trial releases"
        return (
            f"The brake holds {counted(held, noun)}. More than {self.normal:,} fell due at once"
            f"{together}, which is abnormal for this pass."
        )


def decide(pass_: Pass, context: Context, due: Mapping[int | None, int]) -> Decision:
    """Decide which workspaces to hold, given each live workspace's count of unparked records."""
    brake_exceptions = SweepException.objects.filter(
        kind=SweepException.BRAKE_HELD, pass_name=pass_.full_name
    )
    still_open = list(brake_exceptions.open().select_related("workspace"))
    # Count the records that a trial released, so that releasing a few cannot lift the brake.
    trials = {each.workspace_id: each.payload.get("released", 0) for each in still_open}
    reported = frozenset(trials)
    floor = context.settings.brake_floor
    if floor is None or not (still_open or sum(due.values()) > floor):
        return Decision(reported=reported)

    normal = max(floor, MULTIPLE * _busiest_hour(pass_, context))
    waiting = unreleased(pass_, context)
    counts = _count(pass_, waiting, due)
    # Failed records already got past the brake, so they must not count against the others.
    failing = selection.has(pass_, Backoff.objects.filter(failures__gt=0))
    totals = Counter(trials) + _count(pass_, waiting.filter(~failing), due)
    if _combined(totals, normal) > normal:
        return Decision(normal, counts, reported)
    with_former = totals + _formerly_held(brake_exceptions, still_open)
    still_held = reported if _combined(with_former, normal) > normal else ()
    held = {pk: n for pk, n in counts.items() if totals[pk] > normal or pk in still_held}
    return Decision(normal, held, reported)


def _count(pass_: Pass, records: QuerySet[Any], live: Container[int | None]) -> Counter[int | None]:
    backlogs = selection.backlogs(pass_, records)
    return Counter({pk: backlog.count for pk, backlog in backlogs.items() if pk in live})


def _combined(totals: Counter[int | None], normal: int) -> int:
    """The total count of the workspaces that are not abnormal by themselves."""
    return sum(count for count in totals.values() if count <= normal)


def _formerly_held(
    brake_exceptions: QuerySet[SweepException], still_open: list[SweepException]
) -> Counter[int | None]:
    """Count the records held along with `still_open`, but since released or switched to observing.

    They still count, because one workspace's decision says nothing about the others' records.
    """
    totals: Counter[int | None] = Counter()
    if still_open:
        began_at = min(each.opened_at for each in still_open)
        for ended in brake_exceptions.filter(closed_at__gte=began_at):
            totals[ended.workspace_id] += ended.payload.get("released", 0)
    for each in still_open:
        if each.workspace and each.workspace.observing:
            totals[each.workspace_id] += each.payload["held"]
    return totals


def announce(pass_: Pass, braking: Decision, workspace_id: int | None, context: Context) -> None:
    """Keep a workspace's exception open, and its `Held` rows stored, while the brake holds it."""
    subject = exceptions.Subject(SweepException.BRAKE_HELD, workspace_id, pass_.full_name)
    if count := braking.held.get(workspace_id):
        message = braking.explain(count, pass_.record_type.noun)
        payload = {"held": count, "normal": braking.normal}
        exceptions.report(subject, message, context, payload=payload)
        holding = pass_.record_type.within(unreleased(pass_, context), workspace_id)
        insert_from(
            Held,
            holding.filter(~selection.has(pass_, Held.objects.all())),
            ignore_conflicts=True,
            workspace=workspace_id,
            pass_name=pass_.full_name,
            record_id=pass_.record_type.key_sql,
        )
    else:
        listed(pass_, workspace_id).delete()
        exceptions.close(subject.open_exceptions(), "The count is back to normal.", context)


def listed(pass_: Pass, workspace_id: int | None) -> QuerySet[Held]:
    """Every record that the brake froze, including those since released or no longer due."""
    return Held.objects.filter(pass_name=pass_.full_name, workspace=workspace_id)


def unreleased(pass_: Pass, context: Context) -> QuerySet[Any]:
    return selection.pending(pass_, context).filter(~lets_through(pass_, context))


def lets_through(pass_: Pass, context: Context) -> Q:
    """Matches the records that a person released, and those that `brake_when` excludes."""
    released = selection.has(pass_, Release.objects.all())
    return released | ~pass_.brake_when(context) if pass_.brake_when else released


def _busiest_hour(pass_: Pass, context: Context) -> int:
    results = PassResult.objects.filter(
        pass_name=pass_.full_name,
        done__gt=0,
        run__started_at__range=(context.now - HISTORY, context.now),
    )
    hours = results.values(hour=TruncHour("run__started_at", tzinfo=UTC))
    work = hours.annotate(work=Sum(F("done") - F("released"))).values_list("work", flat=True)
    return int(max(work, default=0))
