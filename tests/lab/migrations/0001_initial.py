import uuid

import django.db.models.deletion
from django.db import migrations, models

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sweeps", "0002_guarantees"),
    ]

    operations = [
        migrations.CreateModel(
            name="Loan",
            fields=[
                ("code", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("branch", models.CharField(max_length=64)),
                ("due_on", models.DateField()),
                ("recalled", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("ref", models.CharField(max_length=200)),
                ("state", models.CharField(default="open", max_length=20)),
                ("due_at", models.DateTimeField(null=True)),
                ("touched", models.IntegerField(default=0)),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="lab.ticket",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="sweeps.workspace",
                    ),
                ),
            ],
        ),
        SealWorkspaces("ticket"),
    ]
