import django.db.models.deletion
from django.db import migrations, models

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0009_approve_in_bulk"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="restarted_at",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
        migrations.CreateModel(
            name="Held",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pass_name", models.CharField(max_length=200)),
                ("record_id", models.TextField()),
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
                "constraints": [
                    models.UniqueConstraint(
                        fields=("pass_name", "record_id"), name="sweeps_held_once"
                    )
                ],
            },
        ),
        SealWorkspaces("held"),
    ]
