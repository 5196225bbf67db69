from typing import Any
from uuid import uuid4

import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from sweeps.tenancy.operations import SealWorkspaces

PASS = "deliveries.send_alerts"


def carry_alerts_over(apps: Any, schema_editor: Any) -> None:
    """Each alerted cause gets an incident. The pass's records were causes, and are now alerts."""

    def rows(model: str) -> Any:
        return apps.get_model("sweeps", model).objects.using(schema_editor.connection.alias)

    now = timezone.now()
    calls = rows("Operation").filter(pass_name=PASS, finished_at=None)
    for call in calls.exclude(answered_at=None):
        rows("Cause").filter(pk=call.record_id).update(alerted=call.step == "alert")
    calls.update(finished_at=now)
    rows("Backoff").filter(pass_name=PASS).delete()
    rows("Breaker").filter(service="alerts").update(is_open=False, strikes=0)
    rows("LaneBreaker").filter(service="alerts").delete()

    still_open = rows("SweepException").filter(closed_at=None)
    failures = Q(pass_name=PASS, kind__in=["record_failed", "alert_channel_failed"])
    failures |= Q(kind="service_unavailable", record_id="alerts")
    for pk, cause in list(still_open.filter(failures).values_list("pk", "cause")):
        resolution = "Each destination's alerts are now tried by themselves."
        still_open.filter(pk=pk).update(closed_at=now, closed_by="system", resolution=resolution)
        rows("Cause").filter(pk=cause).update(open_count=F("open_count") - 1)

    still_open.filter(cause__alerted=True).update(alerted_stake=Coalesce("stake", 0))
    for cause in rows("Cause").filter(alerted=True):
        began = cause.since or cause.first_seen_at
        rows("Incident").create(
            workspace_id=cause.workspace_id,
            cause_id=cause.pk,
            key=f"sweepconsole-{uuid4().hex}",
            severity=cause.severity,
            started_at=began,
            told_at=began,
            is_inherited=True,
        )
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table with checks pending.


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0012_lanes"),
    ]

    operations = [
        migrations.CreateModel(
            name="PassBacklog",
            fields=[
                ("pass_name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("counted_at", models.DateTimeField()),
                ("due", models.PositiveBigIntegerField(default=0)),
                ("stranded", models.PositiveBigIntegerField(default=0)),
                ("oldest_due_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="sweepexception",
            name="alerted_stake",
            field=models.BigIntegerField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("url", models.TextField(blank=True)),
                ("digest", models.CharField(max_length=64)),
                ("service", models.TextField(blank=True)),
                ("is_pager", models.BooleanField(default=False)),
                (
                    "severity",
                    models.CharField(
                        blank=True,
                        choices=[("info", "Info"), ("warning", "Warning"), ("error", "Error")],
                        max_length=16,
                    ),
                ),
                ("removed_at", models.DateTimeField(blank=True, null=True)),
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
            options={
                "verbose_name": "alert destination",
            },
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("message", models.JSONField()),
                ("due_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("needs_resolve", models.BooleanField(default=False)),
                ("former_title", models.TextField(blank=True)),
                ("failing_since", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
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
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="sweeps.destination",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                (
                    "severity",
                    models.CharField(
                        choices=[("info", "Info"), ("warning", "Warning"), ("error", "Error")],
                        max_length=16,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("told_at", models.DateTimeField()),
                ("audience", models.CharField(blank=True, max_length=64)),
                ("is_inherited", models.BooleanField(default=False)),
                (
                    "cause",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incident",
                        to="sweeps.cause",
                    ),
                ),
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
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="destination",
            index=models.Index(fields=["workspace"], name="sweeps_destination_list"),
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.UniqueConstraint(
                models.F("digest"),
                django.db.models.functions.comparison.Coalesce(
                    "workspace", 0, output_field=models.BigIntegerField()
                ),
                condition=models.Q(("removed_at", None)),
                name="sweeps_one_destination",
            ),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                fields=("key", "destination"), name="sweeps_one_alert"
            ),
        ),
        SealWorkspaces("destination", "incident", "alert"),
        migrations.RunPython(carry_alerts_over, migrations.RunPython.noop),
        migrations.RemoveField(model_name="cause", name="alerted"),
    ]
