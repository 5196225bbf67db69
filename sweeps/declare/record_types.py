"""How to identify the records of any model, and find their workspace.

A record's "key" is its primary key as text, which the engine's tables store as `record_id`. Its
"ref" is the name that people know it by. `register` describes the fields of `RecordType`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Exists, F, Model, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.expressions import BaseExpression
from django.db.models.functions import Cast, Coalesce, Replace

from sweeps.db.sql import Sql, among
from sweeps.declare.actions import Action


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
        """A record's key. Made only in SQL: Python and each database format ids differently."""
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
        """The id of a record's workspace, or NULL for a record that belongs to the installation."""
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
        """Annotate each record's key, ref and workspace, and join what `values.worth` reads."""
        if parents := {path.rpartition("__")[0] for path in self.value or ()} - {""}:
            records = records.select_related(*parents)
        named: QuerySet[Any] = records.annotate(
            sweeps_key=self.key_sql, sweeps_ref=self.ref_sql, sweeps_workspace_id=self.workspace_sql
        )
        return named

    def keys_and_refs(self, records: QuerySet[Any]) -> QuerySet[Any, tuple[str, str]]:
        named = records.annotate(sweeps_key=self.key_sql, sweeps_ref=self.ref_sql)
        pairs: QuerySet[Any, tuple[str, str]] = named.values_list("sweeps_key", "sweeps_ref")
        return pairs

    def holds_for(self, condition: Q | BaseExpression) -> Exists:
        """A condition as a column. It is true for just the records that `filter` would keep."""
        return Exists(self.model._default_manager.filter(condition, pk=OuterRef("pk")))


def follow(model: type[Model], path: str) -> Any:
    """The field at the end of a lookup path such as `item__cart`."""
    name, _, rest = path.partition("__")
    found: Any = model._meta.get_field(name)
    return follow(found.related_model, rest) if rest else found
