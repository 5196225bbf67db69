"""Count stranded records. They are read live from the business tables, not from runs."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from math import inf
from typing import Any, TypeAlias

from django.db.models import QuerySet

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, all_passes, find_pass
from sweeps.engine import selection
from sweeps.models import Backoff, SweepException
from sweeps.scheduling.settings import CurrentSettings
from sweeps.tenancy.access import Access
from sweeps.text.errors import describe

MOST_COUNTED = 10_000  # Counting stops here, so a huge backlog cannot slow a page down.


@dataclass(frozen=True)
class PassCounts:
    """One pass's due and stranded records, as far as one person may see."""

    pass_: Pass
    context: Context
    due: int | None = 0  # None for a watch with no `at`, since counting it may need a table scan.
    stranded: int = 0
    error: str = ""


Count: TypeAlias = Callable[[Pass, Context], PassCounts]


def stranded(pass_: Pass, context: Context) -> QuerySet[Any]:
    """The records due for longer than `stranded_after`, or postponed beyond `waiting_limit`."""
    settings = context.settings
    postponed = selection.has(pass_, Backoff.objects.filter(waiting_since__isnull=False))
    cutoff = context.now - settings.waiting_limit
    postponed_too_long = selection.has(pass_, Backoff.objects.filter(waiting_since__lte=cutoff))
    late = pass_.due.late_by(settings.stranded_after or timedelta(0), context)
    return selection.pending(pass_, context).filter((late & ~postponed) | postponed_too_long)


def includes(exception: SweepException, now: datetime) -> bool:
    """Whether the record that failed is stranded in the pass that it failed in."""
    pass_ = find_pass(exception.pass_name)
    if pass_ is None or exception.kind != SweepException.RECORD_FAILED:
        return False
    records = stranded(pass_, CurrentSettings().context(pass_, now))
    return records.filter(pass_.record_type.by_keys([exception.record_id])).exists()


def counts(passes: Iterable[Pass], access: Access, now: datetime) -> list[PassCounts]:
    def count(pass_: Pass, context: Context) -> PassCounts:
        due = _due(pass_, context, access)
        return PassCounts(pass_, context, due, _stranded(pass_, context, access) if due else 0)

    return _count_each(passes, now, count)


def total_due(access: Access, now: datetime) -> int:
    def count(pass_: Pass, context: Context) -> PassCounts:
        return PassCounts(pass_, context, due=_due(pass_, context, access))

    return sum(each.due or 0 for each in _count_each(all_passes(), now, count, up_to=MOST_COUNTED))


def by_pass(
    passes: Iterable[Pass], access: Access, now: datetime, *, known_good: Container[Pass]
) -> list[PassCounts]:
    """Like `counts`, but count only stranded records.

    A rule that cannot strand a record is still run, to find out whether it is broken, unless its
    pass is in `known_good`.
    """
    postponing = _postponing()
    passes = (each for each in passes if _can_strand(each, postponing) or each not in known_good)
    passes = (each for each in passes if not is_uncounted(each))
    return _count_each(passes, now, partial(_stranded_only, access, postponing))


def total(access: Access, now: datetime) -> int:
    """The total for every page's menu. It skips the passes that cannot strand a record."""
    postponing = _postponing()
    passes = (each for each in all_passes() if _can_strand(each, postponing))
    count = partial(_stranded_only, access, postponing)
    return sum(each.stranded for each in _count_each(passes, now, count, up_to=MOST_COUNTED))


def is_uncounted(pass_: Pass) -> bool:
    return pass_.kind == "watch" and pass_.due.at is None


def _can_strand(pass_: Pass, postponing: set[str]) -> bool:
    return bool(pass_.due.at) or pass_.full_name in postponing


def _postponing() -> set[str]:
    postponed = Backoff.objects.filter(waiting_since__isnull=False)
    return set(postponed.values_list("pass_name", flat=True).distinct())


def _stranded_only(
    access: Access, postponing: set[str], pass_: Pass, context: Context
) -> PassCounts:
    postpones = pass_.full_name in postponing
    # Run the rule first, so that a broken rule is reported even if it cannot strand a record.
    could = pass_.due.may_match(context if postpones else _late_context(pass_, context))
    if not (could and _can_strand(pass_, postponing)):
        return PassCounts(pass_, context)
    return PassCounts(pass_, context, stranded=_stranded(pass_, context, access))


def _late_context(pass_: Pass, context: Context) -> Context:
    """A context in which only the records overdue by `stranded_after` are due."""
    settings = replace(context.settings, after=pass_.due.grace(context))
    earlier = context.now - (settings.stranded_after or timedelta(0))
    return replace(context, now=earlier, settings=settings)


def _due(pass_: Pass, context: Context, access: Access) -> int | None:
    if is_uncounted(pass_):
        return None
    if not pass_.due.may_match(context):
        return 0
    return access.visible(selection.pending(pass_, context))[:MOST_COUNTED].count()


def _stranded(pass_: Pass, context: Context, access: Access) -> int:
    return access.visible(stranded(pass_, context))[:MOST_COUNTED].count()


def _count_each(
    passes: Iterable[Pass], now: datetime, count: Count, up_to: float = inf
) -> list[PassCounts]:
    """Count pass by pass, until `up_to` records are found. A broken rule affects only its pass."""
    settings, passes = CurrentSettings(), list(passes)

    def guarded(pass_: Pass, context: Context) -> PassCounts:
        try:
            with scope.savepoint():
                return count(pass_, context)
        except Exception as error:  # noqa: BLE001  One broken rule must not take the console down.
            return PassCounts(pass_, context, error=describe(error))

    def count_all(count_one: Count) -> list[PassCounts]:
        found, records = [], 0
        for pass_ in passes:
            latest = count_one(pass_, settings.context(pass_, now))
            found.append(latest)
            records += latest.due or latest.stranded
            if records >= up_to:
                break
        return found

    # A savepoint per pass would triple the statements, so use those only after an error.
    with suppress(Exception), scope.savepoint():
        return count_all(count)
    return count_all(guarded)
