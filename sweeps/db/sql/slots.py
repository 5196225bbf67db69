"""Stand-ins for the parameters of a compiled statement, which differ each time it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from types import NoneType
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Expression, JSONField, Value


@dataclass(frozen=True)
class Placeholder:
    """A slot's position in a statement's parameters. `prepare` converts its value."""

    name: str
    prepare: Callable[[Any], Any]


class Slot(Expression):
    """An ORM expression for a value that is given later. It has the type of `example`."""

    TYPES = (str, int, datetime, UUID, list, dict, NoneType)

    def __init__(self, name: str, example: Any) -> None:
        self.name = name
        is_json = isinstance(example, dict | list)
        super().__init__(JSONField() if is_json else Value(example).output_field)

    def as_sql(self, compiler: Any, _: Any) -> Any:
        prepare = self.output_field.get_db_prep_value
        return "%s", [Placeholder(self.name, lambda value: prepare(value, connection))]


def parameter(value: Any, prepare: Callable[[Any], Any]) -> Any:
    return Placeholder(value.name, prepare) if isinstance(value, Slot) else prepare(value)
