"""Tell PostgreSQL which workspaces the current transaction may touch.

Outside these blocks, row-level security shows the application's role no rows at all. The settings
are transaction-local, so nothing leaks through a connection pooler. SQLite has no such policies,
and a transaction takes its write lock, so on SQLite `all_workspaces` and `for_request` do nothing.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection, transaction

_READ_SCOPE = (
    "SELECT current_setting('sweeps.workspaces', true), current_setting('sweeps.all', true)"
)
_PLANNER = {
    # PostgreSQL can take longer to JIT-compile a rule's many subqueries than to run them.
    "jit": "off",
    # The planner expects the policies to pass one row in 17, and would compare every pair of rows.
    "enable_material": "off",
}
_BACKGROUND_TIMEOUTS = {
    # A suspended run must lose its row locks before its sweep's lock, or it blocks the next run.
    "idle_in_transaction_session_timeout": "20s",
    # Longer than PostgreSQL takes to find a deadlock, yet a locked row causes little delay.
    "lock_timeout": "2s",
}


@contextmanager
def _scoped(
    workspace_ids: Iterable[int | None] = (),
    everywhere: str = "",
    settings: Mapping[str, str] | None = None,
) -> Iterator[None]:
    if connection.vendor != "postgresql":
        yield
        return
    nested = connection.in_atomic_block
    with transaction.atomic():
        outer = _execute(_READ_SCOPE) if nested else None
        ids = ",".join(str(pk or 0) for pk in workspace_ids)
        _set(ids, everywhere, **_PLANNER, **settings or {})
        yield
        # Restore the outer scope, because a local setting outlives the savepoint it was made in.
        if outer and not transaction.get_rollback():
            _set(*(value or "" for value in outer))


def _set(workspaces: str, everywhere: str, **more: str) -> None:
    settings = {"sweeps.workspaces": workspaces, "sweeps.all": everywhere, **more}
    calls = ", ".join(f"set_config('{name}', %s, true)" for name in settings)
    _execute(f"SELECT {calls}", *settings.values())


def _execute(statement: str, *params: str) -> tuple[str | None, ...]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return tuple(cursor.fetchone())


def within(workspace_id: int | None) -> AbstractContextManager[None]:
    """A transaction in one workspace, or with None, on the rows that have no workspace."""
    return _scoped([workspace_id]) if connection.vendor == "postgresql" else transaction.atomic()


def within_background(
    *workspace_ids: int | None, gives_way: bool = False
) -> AbstractContextManager[None]:
    """Like `within`, with short lock and idle time-outs. For background work.

    A transaction that `gives_way` fails on a lock long before PostgreSQL looks for a deadlock, and
    so before it might end the other transaction instead.
    """
    if connection.vendor != "postgresql":
        return transaction.atomic()
    impatience = {"lock_timeout": "100ms"} if gives_way else {}
    return _scoped(workspace_ids, settings=_BACKGROUND_TIMEOUTS | impatience)


def all_workspaces() -> AbstractContextManager[None]:
    """Read across workspaces. In this block, writes and row locks silently match nothing."""
    return _scoped(everywhere="read")


def for_request(workspace_ids: Iterable[int | None] | None) -> AbstractContextManager[None]:
    """A request's scope: read and write in these workspaces, or with None, in all."""
    return _scoped(everywhere="write") if workspace_ids is None else _scoped(workspace_ids)


def savepoint() -> AbstractContextManager[None]:
    """Keep a read that may fail from aborting the surrounding transaction, if there is one."""
    return transaction.atomic() if connection.in_atomic_block else nullcontext()


@contextmanager
def snapshot() -> Iterator[None]:
    """Like `all_workspaces`, with every query seeing the same moment. It blocks no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(durable=True):
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            with all_workspaces():
                yield
        return
    connection.cursor().execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.cursor().execute("ROLLBACK")
