"""Tell PostgreSQL which workspaces the current transaction may touch.

Outside these blocks, row-level security shows the application's role no rows at all. The
settings are transaction-local, so nothing leaks through a connection pooler. SQLite has no such
policies, and its transactions take the write lock, so there only `within` opens one.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection, transaction

_READ = "SELECT current_setting('sweeps.workspaces', true), current_setting('sweeps.all', true)"
_ALWAYS = {
    # PostgreSQL can take longer to compile a rule's many subqueries than to run them.
    "jit": "off",
    # It expects the policies to pass one row in 17, and would then compare every pair of rows.
    "enable_material": "off",
}
_IMPATIENT = {
    # A suspended run gives up its rows before it loses its lock, so its successor finds them free.
    "idle_in_transaction_session_timeout": "20s",
    # Longer than PostgreSQL takes to find a deadlock; short enough that a held row delays little.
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
        outer = _execute(_READ) if nested else None
        _set(
            ",".join(str(pk or 0) for pk in workspace_ids), everywhere, **_ALWAYS, **settings or {}
        )
        yield
        # A local setting outlives the savepoint that it was made in.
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
    """A transaction in one workspace, or with None, on the rows that belong to none."""
    return _scoped([workspace_id]) if connection.vendor == "postgresql" else transaction.atomic()


def briefly(workspace_id: int | None) -> AbstractContextManager[None]:
    """Like `within`, for background work, which must neither wait long nor keep others waiting."""
    if connection.vendor != "postgresql":
        return transaction.atomic()
    return _scoped([workspace_id], settings=_IMPATIENT)


def discovery() -> AbstractContextManager[None]:
    """Read across workspaces. Under it, writes and row locks silently match nothing."""
    return _scoped(everywhere="read")


def visiting(workspace_ids: Iterable[int | None] | None) -> AbstractContextManager[None]:
    """A request's scope: these workspaces, or with None, all."""
    return _scoped(everywhere="write") if workspace_ids is None else _scoped(workspace_ids)


def savepoint() -> AbstractContextManager[None]:
    """Keep a read that may fail from spoiling the transaction around it, if there is one."""
    return transaction.atomic() if connection.in_atomic_block else nullcontext()


@contextmanager
def snapshot() -> Iterator[None]:
    """Like `discovery`, with every query seeing the same moment. It blocks no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(durable=True):
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            with discovery():
                yield
        return
    connection.cursor().execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.cursor().execute("ROLLBACK")
