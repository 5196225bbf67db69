"""Build a statement once, and run it often."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection

from sweeps.db.sql.slots import Slot
from sweeps.db.sql.statements import Statement, has_plain_manager

P = ParamSpec("P")
T = TypeVar("T")

MOST_CACHED = 256  # Per function.


def compiled(build: Callable[P, Statement[T]]) -> Callable[P, T]:
    """Decorate a function that builds a `Statement`, so that calling it runs the statement.

    The SQL is built once per set of positional arguments, and cached. Keyword arguments become its
    parameters. Unless one is None, the function gets a `Slot` in its place, which it may pass to
    the ORM but must not inspect. The function may depend on nothing else that changes.

    Nothing is cached for a parameter outside `Slot.TYPES`, or a model whose manager is not plain.
    """
    cache: dict[Hashable, Statement[T]] = {}

    def cached(shape: tuple[Any, ...], values: dict[str, Any]) -> Statement[T]:
        key = (connection.vendor, shape, *zip(values, map(type, values.values()), strict=True))
        if (statement := cache.get(key)) is None:
            slots = {name: v if v is None else Slot(name, v) for name, v in values.items()}
            if len(cache) >= MOST_CACHED:
                cache.clear()
            statement = cache[key] = cast(Any, build)(*shape, **slots)
        return statement

    @wraps(build)
    def run(*shape: P.args, **values: P.kwargs) -> T:
        if all(isinstance(value, Slot.TYPES) for value in values.values()):
            statement = cached(shape, values)
            if all(map(has_plain_manager, statement.models)):
                return statement.run(values)
        return build(*shape, **values).run()

    return run
