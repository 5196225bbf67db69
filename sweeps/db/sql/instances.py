"""Read the instances that a whole batch needs, in one cached statement per model."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from django.db.models import Model

from sweeps.db.sql.compiling import compiled
from sweeps.db.sql.lists import among
from sweeps.db.sql.rows import M
from sweeps.db.sql.statements import Statement, select


def fetch_all(model: type[M], values: Iterable[Any], by: str = "pk") -> list[M]:
    """The instances whose field `by` has one of these values, in id order."""
    wanted = list(values)
    # Sorted here, because ORDER BY tempts the planner to walk the whole primary key.
    return sorted(_having(model, by, values=wanted), key=attrgetter("pk")) if wanted else []


def load_all(instances: Sequence[Model], name: str) -> list[Any]:
    """Read this foreign key's object for each instance, anew. Return the distinct objects."""
    if not instances:
        return []
    field: Any = instances[0]._meta.get_field(name)
    pks = [getattr(each, field.attname) for each in instances]
    found = {each.pk: each for each in fetch_all(field.related_model, set(pks) - {None})}
    for instance, pk in zip(instances, pks, strict=True):
        if pk in found:  # Otherwise attribute access raises `DoesNotExist`, as usual.
            field.set_cached_value(instance, found[pk])
    return list(found.values())


@compiled
def _having(model: type[Model], name: str, *, values: list[Any]) -> Statement[list[Any]]:
    return select(model._default_manager.filter(among(name, values)).order_by())
