"""Django's `migrate`, run as the role in DATABASE_OWNER_URL if that is set."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import DatabaseError, connection
from django.db.migrations.exceptions import MigrationSchemaMissing

from sweeps.db import sqlite
from sweeps.engine import preflight


class Command(migrate.Command):
    def execute(self, *args: Any, **options: Any) -> None:
        try:
            self._migrate(*args, **options)
            sqlite.empty_log()  # It may hold credentials that a migration has encrypted.
        except DatabaseError as error:
            denied = "permission denied" in str(error) or "must be owner" in str(error)
            hint = " Set DATABASE_OWNER_URL to the role that owns the tables." if denied else ""
            cause = error.__context__ if isinstance(error, MigrationSchemaMissing) else error
            raise CommandError(f"{preflight.database_problem(cause or error)}{hint}") from error

    def _migrate(self, *args: Any, **options: Any) -> Any:
        if settings.DATABASE_OWNER is None:
            return super().execute(*args, **options)
        if connection.vendor != "postgresql":
            raise CommandError("DATABASE_OWNER_URL is set, but DATABASE_URL is not. Set both.")
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_user")
            [role] = cursor.fetchone()
        with _connected_as(settings.DATABASE_OWNER):
            super().execute(*args, **options)
            grant_to(role)
        return None


def grant_to(role: str) -> None:
    """Let the application's role use the tables, which it must not own."""
    quote = connection.ops.quote_name
    tables = connection.introspection.django_table_names(only_existing=True)
    with connection.cursor() as cursor:
        listed = ", ".join(map(quote, [*tables, "django_migrations"]))
        cursor.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {listed} TO {quote(role)}")


@contextmanager
def _connected_as(database: dict[str, Any]) -> Iterator[None]:
    # Reuse the default alias, so that data migrations and post-migrate handlers are the owner too.
    original = connection.settings_dict.copy()
    connection.close()
    connection.settings_dict.update(database)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict.update(original)
