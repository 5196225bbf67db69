"""What the engine and the console know about other apps' models."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import (
    Exists,
    F,
    Model,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    TextField,
    Value,
)
from django.db.models.expressions import BaseExpression
from django.db.models.functions import Cast, Coalesce, Replace
from django.forms import BaseForm

from sweeps import money
from sweeps.context import Context
from sweeps.sql import Sql, among, containing, equal_to

registered: dict[type[Model], "RecordType"] = {}


@dataclass(frozen=True)
class Action:
    """A button on a record. `run(queryset, context)` may return a sentence to show.

    when: the records that it applies to.
    form: `form(record, data=, prefix=)`, whose cleaned data become keyword arguments of `run`.
    retries: the kinds of exception whose Retry button runs it.
    approves: the kinds of exception for which it can be run in bulk, with Approve.
    writes_off: the kinds of exception that stand for a debt. Resolving one runs it, with the
        money at stake as `amount`.
    """

    run: Callable[..., object]
    _: KW_ONLY
    when: Q | BaseExpression = field(default_factory=Q)
    form: Callable[..., BaseForm] | None = None
    retries: Collection[str] = ()
    approves: Collection[str] = ()
    writes_off: Collection[str] = ()

    @property
    def summary(self) -> str:
        return " ".join((self.run.__doc__ or "").split())


@dataclass(frozen=True, eq=False)
class RecordType:
    model: type[Model]
    ref: str | Sql | None = None
    workspace: str | None = None
    search: Sequence[str] = ()
    value: tuple[str, str] | None = None
    actions: Mapping[str, Action] = field(default_factory=dict)
    page: str | None = None
    confidential: bool = False
    waiting_for: Callable[[str, datetime], Q] | None = None
    holding: Callable[[Any], Iterable[str]] | None = None
    part_of: Sequence[str] = ()

    @property
    def label(self) -> str:
        return self.model._meta.label_lower

    @property
    def noun(self) -> str:
        return str(self.model._meta.verbose_name)

    @property
    def plural(self) -> str:
        return str(self.model._meta.verbose_name_plural)

    @cached_property
    def key_sql(self) -> Sql:
        """A record's id as the engine's tables store it.

        Keys are only ever made here, by the database, because Python and the two databases
        each spell some ids differently.
        """
        key = Cast("pk", TextField())
        pk: Any = self.model._meta.pk
        while pk.is_relation:
            pk = pk.target_field
        if isinstance(pk, models.UUIDField):
            return Replace(key, Value("-"), Value(""), output_field=TextField())
        return key

    @cached_property
    def ref_sql(self) -> Sql:
        if self.ref is None:
            return self.key_sql
        return Coalesce(Cast(self.ref, TextField()), self.key_sql)

    @cached_property
    def workspace_path(self) -> str | None:
        workspaces = apps.get_model("sweeps", "Workspace")
        links = (each.name for each in self.model._meta.fields if each.related_model is workspaces)
        return self.workspace or next(links, None)

    @cached_property
    def needs_workspace(self) -> bool:
        return self.workspace_path is not None and not follow(self.model, self.workspace_path).null

    @cached_property
    def workspace_sql(self) -> Sql:
        """The id of a record's workspace; NULL for one that belongs to the installation."""
        workspaces, path = apps.get_model("sweeps", "Workspace"), self.workspace_path
        if path is None:
            return Cast(Value(None), models.BigIntegerField())
        if follow(self.model, path).related_model is workspaces:
            return F(path)
        return Subquery(workspaces._default_manager.filter(slug=OuterRef(path)).values("pk"))

    def pks(self, keys: Iterable[str]) -> list[Any]:
        return list(map(self.model._meta.pk.to_python, keys))

    def by_keys(self, keys: Iterable[str]) -> Q:
        return among("pk", self.pks(keys))

    def records(self, keys: Iterable[str]) -> QuerySet[Any]:
        return self.model._default_manager.filter(self.by_keys(keys))

    def within(self, records: QuerySet[Any], *workspace_ids: int | None) -> QuerySet[Any]:
        inside = Q(sweeps_workspace__in=[pk for pk in workspace_ids if pk is not None])
        if None in workspace_ids:
            inside |= Q(sweeps_workspace__isnull=True)
        records = records.alias(sweeps_workspace=self.workspace_sql)
        return records.filter(inside)

    def named(self, records: QuerySet[Any]) -> QuerySet[Any]:
        """With each one's key, ref and workspace, and all that `worth` reads."""
        if parents := {path.rpartition("__")[0] for path in self.value or ()} - {""}:
            records = records.select_related(*parents)
        named: QuerySet[Any] = records.annotate(
            sweeps_key=self.key_sql, sweeps_ref=self.ref_sql, sweeps_home=self.workspace_sql
        )
        return named

    def refs(self, records: QuerySet[Any]) -> dict[str, str]:
        """Each record's key, with the name that people know it by."""
        return dict(self.keys_and_refs(records))

    def keys_and_refs(self, records: QuerySet[Any]) -> QuerySet[Any, tuple[str, str]]:
        named = records.annotate(sweeps_key=self.key_sql, sweeps_ref=self.ref_sql)
        pairs: QuerySet[Any, tuple[str, str]] = named.values_list("sweeps_key", "sweeps_ref")
        return pairs

    def matching(self, records: QuerySet[Any], text: str, *, whole: bool = False) -> QuerySet[Any]:
        """Those that have the text in their ref or a searched field, or with `whole`, as one."""
        compare = equal_to if whole else containing
        found = compare(self.ref_sql, text)
        for name in self.search:
            having = compare(name, text)
            if "__" in name:  # As a subquery, so that a path through children repeats no record.
                having = Q(pk__in=self.model._default_manager.filter(having).values("pk"))
            found |= having
        return records.filter(found)

    def holds_for(self, condition: Q | BaseExpression) -> Exists:
        """A condition as a column. It is true for just the records that `filter` would keep."""
        return Exists(self.model._default_manager.filter(condition, pk=OuterRef("pk")))

    def stakes(self, records: QuerySet[Any]) -> Counter[str]:
        """Their value per currency, in minor units."""
        if self.value is None:
            return Counter()
        amount, currency = self.value
        sums = records.order_by().values_list(currency).annotate(sweeps_sum=Sum(amount))
        is_whole = isinstance(follow(self.model, amount), models.IntegerField)
        return Counter(
            {
                str(code): money.as_minor(int(total) if is_whole else total, str(code))
                for code, total in sums
                if code and total is not None
            }
        )

    def worth(self, record: Model) -> str:
        if self.value is None:
            return ""
        amount, currency = (attrgetter(path.replace("__", "."))(record) for path in self.value)
        return "" if amount is None else money.display(amount, currency)


def register(
    model: type[Model],
    *,
    ref: str | Sql | None = None,
    workspace: str | None = None,
    search: Sequence[str] = (),
    value: tuple[str, str] | None = None,
    actions: Mapping[str, Action | Callable[[QuerySet[Any], Context], object]] | None = None,
    page: str | None = None,
    confidential: bool = False,
    waiting_for: Callable[[str, datetime], Q] | None = None,
    holding: Callable[[Any], Iterable[str]] | None = None,
    part_of: Sequence[str] = (),
) -> None:
    """Describe a model once. A pass works without this, and names records by their ids.

    ref: the field or expression that people know a record by.
    workspace: the path to a foreign key to `Workspace`, or to a workspace's slug. The default
        is the model's own foreign key to `Workspace`, if it has one.
    search: more fields that the console's filter looks in.
    value: the fields that hold an amount (integer minor units, or a decimal) and its currency.
    actions: a record's buttons by label, each an `Action` or just its function.
    page: the name of the URL that lists these records, for the console's menu and search.
    confidential: its text must not outlive it, so errors about it are kept without their words.
    waiting_for: given a username and the time, the records that the menu counts for that person.
    holding: given a record, phrases for what it keeps others from using, such as its stock.
    part_of: paths to the records whose pages and timelines include this one, such as its order.
    """
    buttons = {
        label: each if isinstance(each, Action) else Action(each)
        for label, each in (actions or {}).items()
    }
    registered[model] = RecordType(
        model,
        ref,
        workspace,
        search,
        value,
        buttons,
        page,
        confidential,
        waiting_for,
        holding,
        part_of,
    )


def record_type(model: type[Model]) -> RecordType:
    return registered.get(model) or _unregistered(model)


@cache
def _unregistered(model: type[Model]) -> RecordType:
    return RecordType(model)


def find_record_type(label: str) -> RecordType | None:
    """None if the label is empty, or its model has since been removed."""
    try:
        return record_type(apps.get_model(label))
    except (LookupError, ValueError):
        return None


def follow(model: type[Model], path: str) -> Any:
    """The field at the end of a lookup path such as `item__cart`."""
    name, _, rest = path.partition("__")
    found: Any = model._meta.get_field(name)
    return follow(found.related_model, rest) if rest else found
