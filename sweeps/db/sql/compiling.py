"""Build a statement once, and run it often."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection

from sweeps.db.sql.slots import Slot
from sweeps.db.sql.statements import Statement, has_plain_manager

P = ParamSpec("P")
T = TypeVar("T")

MOST_KEPT = 256  # Per function.


def compiled(build: Callable[P, Statement[T]]) -> Callable[P, T]:
    """Calling the function runs the statement that it returns.

    Positional arguments shape the statement, which is built once for each set of them. Keyword
    arguments are its values. Except for None, the function sees only stand-ins for those, which
    it may hand to the ORM and must not look into. It may depend on nothing else that changes.

    For a value of an unusual type, or a model whose manager is not plain, it is built each time.
    """
    kept: dict[Hashable, Statement[T]] = {}

    def kept_for(shape: tuple[Any, ...], values: dict[str, Any]) -> Statement[T]:
        key = (connection.vendor, shape, *zip(values, map(type, values.values()), strict=True))
        if (statement := kept.get(key)) is None:
            slots = {name: v if v is None else Slot(name, v) for name, v in values.items()}
            if len(kept) >= MOST_KEPT:
                kept.clear()
            statement = kept[key] = cast(Any, build)(*shape, **slots)
        return statement

    @wraps(build)
    def run(*shape: P.args, **values: P.kwargs) -> T:
        if all(isinstance(value, Slot.TYPES) for value in values.values()):
            statement = kept_for(shape, values)
            if all(map(has_plain_manager, statement.models)):
                return statement.run(values)
        return build(*shape, **values).run()

    return run
