"""Check that row-level security applies to the database role that we are connected as."""

import logging

from django.db import connection

logger = logging.getLogger(__name__)

# `inside` is the policy that SealWorkspaces gives a table.
_UNSEALED = """
    SELECT rolname, rolsuper, rolbypassrls, relrowsecurity, relname
    FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid, pg_roles
    WHERE polname = 'inside' AND rolname = current_user
        AND pg_table_is_visible(polrelid) AND NOT row_security_active(polrelid)
    ORDER BY relrowsecurity, relname LIMIT 1
"""


def warning() -> str:
    """Why row-level security does not apply. Empty if it does, and on SQLite, which has none."""
    if connection.vendor != "postgresql":
        return ""
    with connection.cursor() as cursor:
        cursor.execute(_UNSEALED)
        if (found := cursor.fetchone()) is None:
            return ""
    role, is_superuser, bypasses, is_enabled, table = found
    fix = "Connect as a plain role that owns no table."
    if is_superuser:
        why = f"the database role {role} is a superuser"
    elif bypasses:
        why = f"the database role {role} has BYPASSRLS"
    elif is_enabled:
        why = f"the database role {role} has the rights of the tables' owner"
    else:
        why, fix = f"it was disabled on {table}", "Enable it again, as the table's owner."
    return (
        f"Row-level security is off, because {why}. "
        f"Only the application's own filters keep workspaces apart. {fix}"
    )


def warn() -> None:
    if text := warning():
        logger.warning("%s", text)
