"""A pass's rule, which gives its due records, their order, their lateness and its preview."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property, reduce
from typing import Any, Generic, NamedTuple, TypeAlias

from django.db.models import DateTimeField, F, Q, QuerySet, Value
from django.db.models.expressions import BaseExpression
from django.db.models.functions import Coalesce
from django.utils.timezone import make_aware

from sweeps.db.sql import M, Sql, Statement, any_row, compiled, has_plain_manager
from sweeps.declare.context import Context

Condition: TypeAlias = Q | BaseExpression

AT = "sweeps_at"  # The queryset alias for the rule's time, `at`.


@dataclass(frozen=True)
class AsOf:
    """A condition that passes the time to the ORM without inspecting it, so its SQL is cached.

    If it also depends on a setting, `varies_with` reads that, and the SQL is cached for each value.
    """

    at: Callable[[datetime], Condition]
    varies_with: Callable[[], Hashable] = lambda: None

    def __call__(self, context: Context) -> Condition:
        return self.at(context.now)


class Variant(NamedTuple):
    """What a rule's cached SQL depends on."""

    grace: timedelta
    settings: tuple[Hashable, ...]  # What each `AsOf` varies with.


@dataclass(frozen=True, eq=False)
class Due(Generic[M]):
    """A record is due once `at + after <= now` and every named condition in `when` holds.

    `sooner` names a time field that, while it is set, replaces `at + after`. `lock` is the path to
    a parent row to lock before the record itself.
    """

    model: type[M]
    _: KW_ONLY
    at: str | Sql | None = None
    after: timedelta | Callable[[Context], timedelta] = timedelta(0)
    when: Mapping[str, Condition | Callable[[Context], Condition]] = field(default_factory=dict)
    sooner: str | None = None
    lock: str | None = None

    def records(self, context: Context) -> QuerySet[M]:
        records = (self._built_once if has_plain_manager(self.model) else self._unchanging()).all()
        for condition in filter(callable, self.when.values()):
            records = records.filter(condition(context))
        grace = self.grace(context)
        return self._past(records, grace, context.now - grace)

    def may_match(self, context: Context) -> bool:
        """False only if no record is due. Far quicker than building the query."""
        if not self._can_cache:
            return True
        return _any_may_match(self, self.variant(context), **self.times(context))

    @cached_property
    def is_fully_cacheable(self) -> bool:
        """Whether `cacheable` covers the whole rule."""
        changing = filter(callable, self.when.values())
        return self._can_cache and all(isinstance(each, AsOf) for each in changing)

    def cacheable(self, variant: Variant, now: datetime, cutoff: datetime) -> QuerySet[M]:
        """The rule without its callable conditions, except `AsOf`. Its SQL can be cached."""
        as_of = self.conditions_as_of(now).values()
        records = reduce(QuerySet.filter, as_of, self._built_once.all())
        return self._past(records, variant.grace, cutoff)

    def conditions_as_of(self, now: datetime) -> dict[str, Condition]:
        return {name: each.at(now) for name, each in self._as_of.items()}

    def variant(self, context: Context) -> Variant:
        settings = tuple(each.varies_with() for each in self._as_of.values())
        return Variant(self.grace(context), settings)

    def times(self, context: Context) -> dict[str, datetime]:
        """The keyword arguments for `cacheable`."""
        return {"now": context.now, "cutoff": context.now - self.grace(context)}

    @cached_property
    def _as_of(self) -> dict[str, AsOf]:
        return {name: each for name, each in self.when.items() if isinstance(each, AsOf)}

    @cached_property
    def _can_cache(self) -> bool:
        if not has_plain_manager(self.model):
            return False
        timed = self._with_sooner(self._built_once, timedelta(0))
        return isinstance(timed.query.annotations[AT].output_field, DateTimeField)

    def _past(self, records: QuerySet[M], grace: timedelta, cutoff: datetime) -> QuerySet[M]:
        records = self._with_sooner(records, grace)
        return records.filter(**{f"{AT}__lte": cutoff}) if self.at else records

    def conditions(self, context: Context) -> dict[str, Condition]:
        return {name: each(context) if callable(each) else each for name, each in self.when.items()}

    def timed(self, context: Context) -> QuerySet[M]:
        """Every record, due or not, with the rule's time as the alias `AT`."""
        return self.timed_with(self.grace(context))

    def timed_with(self, grace: timedelta) -> QuerySet[M]:
        records = self._with_time(self.model._default_manager.all())
        return self._with_sooner(records, grace)

    def _with_time(self, records: QuerySet[M]) -> QuerySet[M]:
        at = F(self.at) if isinstance(self.at, str) else self.at
        timed: QuerySet[M] = records.alias(**{AT: at or Value(None, output_field=DateTimeField())})
        return timed

    def _with_sooner(self, records: QuerySet[M], grace: timedelta) -> QuerySet[M]:
        if self.at and self.sooner:
            sooner = F(self.sooner) - grace
            records = records.alias(**{AT: Coalesce(sooner, self.at, output_field=DateTimeField())})
        return records

    def _unchanging(self) -> QuerySet[M]:
        """The part of the query that is the same in any context."""
        records = self.model._default_manager.order_by()
        for condition in self.when.values():
            if not callable(condition):
                records = records.filter(condition)
        return self._with_time(records)

    # Building a rule's subqueries takes longer than running them, and every page needs them all.
    _built_once = cached_property(_unchanging)

    def late_by(self, delay: timedelta, context: Context) -> Q:
        """A filter for `records`, matching those that have been due for at least `delay`."""
        if self.at is None:
            return Q(pk__in=[])
        # The arithmetic is done in Python, so that an index on `at` is usable.
        return Q(**{f"{AT}__lte": context.now - self.grace(context) - delay})

    def grace(self, context: Context) -> timedelta:
        if context.settings.after is not None:
            return context.settings.after
        return self.after(context) if callable(self.after) else self.after

    def since(self, at: date | None, context: Context) -> datetime | None:
        """When a record with this value of `at` fell due."""
        if at is None:
            return None
        moment = at if isinstance(at, datetime) else make_aware(datetime.combine(at, time.min))
        return moment + self.grace(context)


@compiled
def _any_may_match(due: Due[Any], variant: Variant, **times: datetime) -> Statement[bool]:
    return any_row(due.cacheable(variant, **times))
