"""Pass any number of values to the database as one parameter."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db.models import F, Func, IntegerField, Lookup, Model, Q, QuerySet, TextField
from django.db.models.expressions import Col
from django.db.models.lookups import Exact

from sweeps.db.sql.slots import Slot, parameter

_M = TypeVar("_M", bound=Model)


class _Opaque:
    """Keeps the ORM from walking a long list each time it copies the query."""

    def __init__(self, values: Any) -> None:
        self.values = values


class _Among(Lookup):
    prepare_rhs = False

    def _prepared(self, values: list[Any], connection: Any) -> list[Any]:
        return [self.lhs.output_field.get_db_prep_value(each, connection) for each in values]

    def _are_ids(self, values: list[Any]) -> bool:
        """Whether the values are integers for an integer column, which need no conversion."""
        field = getattr(self.lhs.output_field, "target_field", self.lhs.output_field)
        return isinstance(field, IntegerField) and set(map(type, values)) <= {int}

    def _column(self, compiler: Any) -> Any:
        if self.rhs.values == []:
            raise EmptyResultSet  # So the ORM runs no query that cannot match.
        return compiler.compile(self.lhs)

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        def array(values: list[Any]) -> Any:
            if self._are_ids(values):
                return "{" + ",".join(map(str, values)) + "}"
            if is_text and all(type(each) is str and each.isdigit() for each in values):
                return "{" + ",".join(values) + "}"  # Most keys are digits, which need no quoting.
            return self._prepared(values, connection)

        is_text = type(self.lhs.output_field) is TextField
        column, params = self._column(compiler)
        # Drop the type's length, or the cast would truncate a long value to one that matches.
        kind = re.sub(r"\(.*\)", "", self.lhs.output_field.cast_db_type(connection))
        return f"{column} = ANY(%s::{kind}[])", [*params, parameter(self.rhs.values, array)]

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        def array(values: list[Any]) -> str:
            ready = values if self._are_ids(values) else self._prepared(values, connection)
            return json.dumps(ready, default=str)

        column, params = self._column(compiler)
        values = parameter(self.rhs.values, array)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, values]


def among(field: str, values: Iterable[Any]) -> Q:
    """Like `field__in`, but quicker, and for a list of any length."""
    return Q(_Among(F(field), _Opaque(values if isinstance(values, Slot) else list(values))))


def id_list(model: type[_M], pks: Iterable[Any]) -> QuerySet[_M]:
    """Like `filter(among("pk", pks))`, in a fifth of the time. An action makes many of these."""
    rows = model._default_manager.all()
    query: Any = rows.query
    if model._meta.parents:  # The id is in another table, which only the ORM can join.
        return rows.filter(among("pk", pks))
    column = model._meta.pk.get_col(query.get_initial_alias())
    query.where.add(_Among(column, _Opaque(list(pks))), "AND")
    return rows


def listed(rows: QuerySet[Any]) -> list[Any] | None:
    """The queryset's ids if it filters on primary keys alone, and otherwise None. No query runs."""
    query = rows.query
    if query.is_sliced or query.combinator or query.select_for_update or query.where.negated:
        return None
    match query.where.children:
        case [Lookup(lhs=Col(alias=table, target=field)) as lookup] if (
            field is rows.model._meta.pk and table == rows.model._meta.db_table
        ):
            if len(query.alias_map) > 1:  # A join could leave rows out, or repeat them.
                return None
            if isinstance(lookup, _Among):
                return list(lookup.rhs.values)
            if isinstance(lookup, Exact) and lookup.rhs_is_direct_value():
                return [lookup.rhs]
    return None


class _LookedUp(Func):
    output_field: Any = IntegerField()

    def __init__(self, key: str, numbers: _Opaque) -> None:
        super().__init__(F(key))
        self.numbers = numbers

    def _compile(self, compiler: Any, template: str) -> Any:
        key, params = compiler.compile(self.source_expressions[0])
        return template.format(key), [parameter(self.numbers.values, json.dumps), *params]

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self._compile(compiler, "(%s::jsonb ->> ({})::text)::bigint")

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        return self._compile(compiler, """json_extract(%s, '$."' || {} || '"')""")


def looked_up(field: str, numbers: Mapping[int, int]) -> Func:
    """An expression for `numbers[row.field]`."""
    return _LookedUp(field, _Opaque(numbers))
