"""Tell PostgreSQL that few exceptions share a `record_id`.

In a quiet time most are about the same few services and passes. From those statistics it would
choose to read the whole table for each record, in `SweepExceptionQuerySet.open_by_record`.
"""

from typing import Any

from django.db import migrations


def assume_many_records(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":
        # A negative number is a share of the rows.
        schema_editor.execute(
            "ALTER TABLE sweeps_sweepexception ALTER COLUMN record_id SET (n_distinct = -0.5)"
        )


class Migration(migrations.Migration):
    dependencies = [("sweeps", "0017_second_factor")]

    operations = [migrations.RunPython(assume_many_records, migrations.RunPython.noop)]
