"""A whole database as text that either vendor can load, whatever has become of the models.

The first line names the migrations that it was taken at, and only their models are used to load
it. Each table is then a line with its columns, and a line for each row.
"""

import json
from dataclasses import dataclass
from datetime import datetime

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader


@dataclass
class Dump:
    taken_at: datetime
    migrations: list[tuple[str, str]]
    tables: dict[str, list[dict]]

    @classmethod
    def parse(cls, text):
        head, *lines = map(json.loads, text.removesuffix("\n").split("\n"))
        tables = {}
        for line in lines:
            if isinstance(line, dict):
                columns, rows = line["columns"], tables.setdefault(line["table"], [])
            else:
                rows.append(dict(zip(columns, line, strict=True)))
        return cls(datetime.fromisoformat(head["taken_at"]), [*map(tuple, head["at"])], tables)

    def __str__(self):
        lines = [{"taken_at": self.taken_at.isoformat(), "at": self.migrations}]
        for table, rows in self.tables.items():
            lines += [{"table": table, "columns": [*rows[0]]}, *([*row.values()] for row in rows)]
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)

    @property
    def is_current(self):
        """Whether no migration has been added since."""
        latest = MigrationLoader(None).graph.leaf_nodes()
        return {node for node in latest if node[0] != "lab"} == set(self.migrations)

    def load(self):
        """Into an empty database, or one that is migrated just as far as the dump."""
        models = models_of(MigrationExecutor(connection).migrate(self.migrations).apps)
        with transaction.atomic(), connection.cursor() as cursor:
            for table, rows in self.tables.items():
                cursor.execute(f"DELETE FROM {table}")  # In case a migration has seeded it.
                _insert(cursor, models[table], rows)
            for statement in connection.ops.sequence_reset_sql(no_style(), models.values()):
                cursor.execute(statement)


def models_of(apps):
    models = apps.get_models(include_auto_created=True)
    ours = (each for each in models if not each._meta.proxy and each._meta.app_label != "lab")
    return {each._meta.db_table: each for each in sorted(ours, key=lambda m: m._meta.db_table)}


def contents(apps):
    """Every row of every table, as JSON would hold it."""
    return {
        table: [
            {field.column: _plain(field, row) for field in model._meta.concrete_fields}
            for row in model._base_manager.order_by("pk")
        ]
        for table, model in models_of(apps).items()
    }


def _plain(field, row):
    value = field.value_from_object(row)
    return value if isinstance(value, int | float | None) else field.value_to_string(row)


def _insert(cursor, model, rows):
    """Not `bulk_create`, which would stamp a field with `auto_now` afresh."""
    fields = model._meta.concrete_fields
    columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    places = ", ".join(["%s"] * len(fields))
    cursor.executemany(
        f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({places})",
        [
            [f.get_db_prep_save(f.to_python(row[f.column]), connection) for f in fields]
            for row in rows
        ],
    )
