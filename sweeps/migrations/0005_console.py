import django.db.models.deletion
from django.db import migrations, models

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0004_connections"),
    ]

    operations = [
        migrations.CreateModel(
            name="BulkAction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "verb",
                    models.CharField(
                        choices=[("retry", "Retry"), ("resolve", "Resolve"), ("snooze", "Snooze")],
                        max_length=16,
                    ),
                ),
                ("query", models.TextField()),
                ("workspace_ids", models.JSONField(default=list)),
                ("total", models.PositiveIntegerField(default=0)),
                ("left_out", models.PositiveIntegerField(default=0)),
                ("is_trial", models.BooleanField(default=False)),
                ("actor", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("until", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(db_index=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("cancelled_by", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="BulkItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sweep", models.CharField(max_length=64)),
                ("pass_name", models.CharField(blank=True, max_length=200)),
                ("record_type", models.CharField(blank=True, max_length=200)),
                ("record_id", models.TextField(blank=True)),
                ("record_ref", models.TextField(blank=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("settled", "Settled"),
                            ("waiting", "Waiting"),
                            ("failing", "Failing"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="draft",
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("tried_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.AddField(
            model_name="cause",
            name="acknowledged_by",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="cause",
            name="since",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="pause_reason",
            field=models.CharField(blank=True, max_length=2000, verbose_name="why it is paused"),
        ),
        migrations.AddField(
            model_name="schedule",
            name="paused_by",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="schedule",
            name="paused_until",
            field=models.DateTimeField(
                blank=True,
                help_text="In UTC. With none, a pause lasts until somebody ends it.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="sweepexception",
            name="currency",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="sweepexception",
            name="owner",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="sweepexception",
            name="stake",
            field=models.BigIntegerField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["run"], name="sweeps_event_of_run"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("whole", True)),
                fields=["sweep", "-id"],
                name="sweeps_run_whole",
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                fields=["record_id", "record_type"], name="sweeps_exception_of_record"
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True), ("snoozed_until__isnull", False)),
                fields=["snoozed_until"],
                name="sweeps_exception_snoozed",
            ),
        ),
        migrations.AddField(
            model_name="bulkitem",
            name="action",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="items",
                to="sweeps.bulkaction",
            ),
        ),
        migrations.AddField(
            model_name="bulkitem",
            name="exception",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="sweeps.sweepexception",
            ),
        ),
        migrations.AddField(
            model_name="bulkitem",
            name="workspace",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="sweeps.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="bulkitem",
            index=models.Index(fields=["action", "outcome", "id"], name="sweeps_bulk_receipt"),
        ),
        migrations.AddIndex(
            model_name="bulkitem",
            index=models.Index(fields=["action", "record_id"], name="sweeps_bulk_record"),
        ),
        migrations.AddIndex(
            model_name="bulkitem",
            index=models.Index(
                condition=models.Q(("outcome__in", ["queued", "running"])),
                fields=["sweep", "id"],
                name="sweeps_bulk_under_way",
            ),
        ),
        SealWorkspaces("bulkitem"),
    ]
