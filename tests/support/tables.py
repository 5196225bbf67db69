"""Empty the database between tests, many times faster than Django's `flush`."""

from functools import cache

from django.db import connection, transaction

KEPT = {"auth_permission", "django_content_type"}  # What `migrate` itself fills in.
BLOAT = 2000


@cache
def tables():
    return sorted(set(connection.introspection.django_table_names()) - KEPT)


def empty():
    connection.close_if_unusable_or_obsolete()
    with transaction.atomic(), connection.cursor() as cursor:
        probes = (f"SELECT '{table}' WHERE EXISTS(SELECT 1 FROM {table})" for table in tables())
        cursor.execute(" UNION ALL ".join(probes))
        deleted = 0
        for [table] in cursor.fetchall():
            cursor.execute(f"DELETE FROM {table}")
            deleted += cursor.rowcount
    if connection.vendor == "postgresql" and deleted > BLOAT:
        connection.cursor().execute(f"TRUNCATE {', '.join(tables())}")
    if connection.vendor == "sqlite":
        _forget_statistics()


def _forget_statistics():
    """What one test has analyzed would otherwise change the query plans of later tests."""
    cursor = connection.cursor()
    if cursor.execute("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'").fetchone():
        cursor.execute("DROP TABLE sqlite_stat1")
        connection.close()  # A connection keeps the statistics that it has loaded.


def analyze(*names):
    """After filling tables in bulk. On a real server, autovacuum does this within a minute."""
    for name in names:
        connection.cursor().execute(f"ANALYZE {name}")


def database_text():
    """Every row of every table as it is stored, without the models' conversions."""
    with connection.cursor() as cursor:
        names = connection.introspection.table_names()
        return str([(cursor.execute(f"SELECT * FROM {n}"), cursor.fetchall())[1] for n in names])
