from typing import Any

from django.db import migrations, models
from django.db.models import Count, F, Max
from django.utils import timezone


def move_owners_to_causes(apps: Any, schema_editor: Any) -> None:
    """A cause goes to whoever has most of its open exceptions. A note names any other owner."""
    causes, exceptions, events = (
        apps.get_model("sweeps", name).objects.using(schema_editor.connection.alias)
        for name in ("Cause", "SweepException", "Event")
    )
    owned = exceptions.filter(closed_at=None).exclude(owner="")
    shares = owned.values("cause", "owner").annotate(count=Count("pk"), newest=Max("pk"))
    for share in list(shares.order_by("-count", "-newest")):
        causes.filter(pk=share["cause"], owner="").update(owner=share["owner"])
    for each in owned.exclude(owner=F("cause__owner")).select_related("cause"):
        events.create(
            workspace_id=each.workspace_id,
            kind="exception.noted",
            at=timezone.now(),
            actor="system",
            record_type="sweeps.sweepexception",
            record_id=str(each.pk),
            record_ref=f"#{each.pk} {each.record_ref or each.pass_name}",
            reason=f"It was assigned to {each.owner}. Since the upgrade, all exceptions with one "
            f"cause have one owner, so it went to {each.cause.owner}.",
        )


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0013_alerts"),
    ]

    operations = [
        migrations.AddField(
            model_name="bulkaction",
            name="owner",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="cause",
            name="owner",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="old_secrets",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AlterField(
            model_name="bulkaction",
            name="verb",
            field=models.CharField(
                choices=[
                    ("retry", "Retry"),
                    ("approve", "Approve"),
                    ("resolve", "Resolve"),
                    ("snooze", "Snooze"),
                    ("assign", "Assign"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunPython(move_owners_to_causes),
        migrations.RemoveIndex(
            model_name="sweepexception",
            name="sweeps_exception_owned",
        ),
        migrations.RenameField(
            model_name="sweepexception",
            old_name="owner",
            new_name="last_owner",
        ),
    ]
