"""Migration operations that make the database enforce row-level security and append-only tables."""

from typing import Any

from django.db.migrations.operations.base import Operation

# Each setting sits in a subquery so that it is read once per statement, not once per row.
_ALL = "(SELECT current_setting('sweeps.all', true))"
_LISTED = "(SELECT string_to_array(current_setting('sweeps.workspaces', true), ',')::bigint[])"


class _TableOperation(Operation):
    """Runs the statements listed for the database's vendor on each model's table."""

    forwards: dict[str, list[str]]
    backwards: dict[str, list[str]]

    def __init__(self, *model_names: str) -> None:
        self.model_names = model_names

    def state_forwards(self, app_label: str, state: Any) -> None:
        """The models do not change."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        self._run(self.forwards, app_label, schema_editor, to_state)

    def database_backwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        self._run(self.backwards, app_label, schema_editor, to_state)

    def _run(self, sql: dict[str, list[str]], app_label: str, editor: Any, state: Any) -> None:
        for name in self.model_names:
            model = state.apps.get_model(app_label, name)
            if self.allow_migrate_model(editor.connection.alias, model):
                for statement in sql.get(editor.connection.vendor, ()):
                    editor.execute(statement.format(table=model._meta.db_table), params=None)


class SealWorkspaces(_TableOperation):
    """Row-level security on `workspace_id`. A transaction with no scope sees no rows.

    It is not forced on the table's owner, whose migrations and dumps would silently miss rows.
    """

    forwards = {
        "postgresql": [
            "ALTER TABLE {table} ENABLE ROW LEVEL SECURITY",
            f"CREATE POLICY inside ON {{table}} USING ({_ALL} = 'write'"
            f" OR COALESCE(workspace_id, 0) = ANY({_LISTED}::bigint[]))",
            f"CREATE POLICY discovery ON {{table}} FOR SELECT USING ({_ALL} = 'read')",
        ]
    }
    backwards = {
        "postgresql": [
            "DROP POLICY discovery ON {table}",
            "DROP POLICY inside ON {table}",
            "ALTER TABLE {table} DISABLE ROW LEVEL SECURITY",
        ]
    }


class ForbidUpdates(_TableOperation):
    """A trigger that keeps a table append-only.

    SQLite drops the trigger when a migration rebuilds the table, so such a migration must repeat
    this operation.
    """

    forwards = {
        "postgresql": [
            "CREATE OR REPLACE FUNCTION {table}_append_only() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN RAISE '{table} is append-only' USING ERRCODE = '23000'; END $$",
            "CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE ON {table}"
            " FOR EACH ROW EXECUTE FUNCTION {table}_append_only()",
        ],
        "sqlite": [
            "CREATE TRIGGER IF NOT EXISTS {table}_append_only BEFORE UPDATE ON {table}"
            " BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        ],
    }
    backwards = {
        "postgresql": ["DROP FUNCTION {table}_append_only CASCADE"],
        "sqlite": ["DROP TRIGGER IF EXISTS {table}_append_only"],
    }
