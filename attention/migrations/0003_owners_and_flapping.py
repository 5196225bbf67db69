from typing import Any

from django.db import migrations, models
from django.utils import timezone


def carry_over(apps: Any, schema_editor: Any) -> None:
    def rows(label: str) -> Any:
        return apps.get_model(label).objects.using(schema_editor.connection.alias)

    # A refusal of our relay or sender used to park the recipient. Give each one more try.
    parked = rows("sweeps.Backoff").filter(pass_name="deliveries.send_reminders", next_try_at=None)
    parked.update(next_try_at=timezone.now())

    # Handing an item back now ends its cause's acknowledgment, which would otherwise take it again.
    handed_back = rows("sweeps.Event").filter(kind="item.handed_back", record_type="attention.item")
    untaken = rows("attention.Item").filter(status="open", acknowledged_by="")
    for cause in rows("sweeps.Cause").exclude(acknowledged_by=""):
        key = f"sweeps:cause:{cause.fingerprint[:16]}"
        item = untaken.filter(workspace=cause.workspace_id or 0, key=key).first()
        if item and handed_back.filter(record_id=str(item.pk)).exists():
            rows("sweeps.Cause").filter(pk=cause.pk).update(acknowledged_by="")


class Migration(migrations.Migration):
    dependencies = [
        ("attention", "0002_guarantees"),
        ("sweeps", "0014_owners_and_old_secrets"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="reminder",
            name="attention_reminder_type",
        ),
        migrations.AddField(
            model_name="item",
            name="cleared_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="flaps",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="item",
            name="owner",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="item",
            name="postponed_from",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="tell_owner",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="reminder",
            name="type",
            field=models.CharField(
                choices=[
                    ("due_soon", "Due Soon"),
                    ("overdue", "Overdue"),
                    ("escalation", "Escalation"),
                    ("assignment", "Assignment"),
                    ("digest", "Digest"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="reminder",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("type__in", ["due_soon", "overdue", "escalation", "assignment", "digest"])
                ),
                name="attention_reminder_type",
            ),
        ),
        migrations.RunPython(carry_over),
    ]
