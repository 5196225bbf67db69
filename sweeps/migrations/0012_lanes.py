from typing import Any

import django.db.models.deletion
from django.db import migrations, models

from sweeps.tenancy.operations import SealWorkspaces


def count_strikes(apps: Any, schema_editor: Any) -> None:
    breakers = apps.get_model("sweeps", "Breaker").objects.using(schema_editor.connection.alias)
    for breaker in breakers.all():
        breakers.filter(pk=breaker.pk).update(strikes=len(breaker.struck_by))


def list_records_by_pass(apps: Any, schema_editor: Any) -> None:
    """A run that crashed before the upgrade still names its suspects."""
    runs = apps.get_model("sweeps", "Run").objects.using(schema_editor.connection.alias)
    for run in runs.filter(status="running"):
        if was := run.in_progress:
            records = [[workspace, key] for workspace, keys in was["keys"] for key in keys]
            runs.filter(pk=run.pk).update(in_progress={was["pass"]: records})


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0011_plain_names"),
    ]

    operations = [
        migrations.RenameField(model_name="breaker", old_name="strikes", new_name="struck_by"),
        # Each record's back-off still says whether it is failing, and until when it must wait.
        migrations.RemoveField(model_name="breaker", name="failing_records"),
        migrations.RemoveField(model_name="breaker", name="quiet_until"),
        migrations.RemoveField(model_name="endpoint", name="resting_until"),
        migrations.AddField(
            model_name="breaker", name="strikes", field=models.PositiveIntegerField(default=0)
        ),
        migrations.RunPython(count_strikes, migrations.RunPython.noop),
        migrations.RemoveField(model_name="breaker", name="struck_by"),
        migrations.AddField(
            model_name="backoff", name="alone_since", field=models.DateTimeField(null=True)
        ),
        migrations.AddField(
            model_name="operation",
            name="is_unsent",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="LaneBreaker",
            fields=[
                ("strikes", models.PositiveIntegerField(default=0)),
                ("is_open", models.BooleanField(default=False)),
                ("closed_at", models.DateTimeField(null=True)),
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("service", models.CharField(db_index=True, max_length=200)),
                ("parent", models.TextField(blank=True)),
                ("fails_alone", models.BooleanField(default=False)),
                ("failed_at", models.DateTimeField()),
                ("why", models.TextField()),
                ("quiet_until", models.DateTimeField(null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        SealWorkspaces("lanebreaker"),
        migrations.RunPython(list_records_by_pass, migrations.RunPython.noop),
    ]
