import uuid

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import sweeps.db.encryption
from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0015_encrypted_credentials"),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("service", models.CharField(max_length=200)),
                ("kind", models.CharField(max_length=16)),
                ("label", models.CharField(max_length=300)),
                ("account", models.CharField(blank=True, max_length=300)),
                ("is_default_too", models.BooleanField(default=False)),
                ("public_id", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("credentials", sweeps.db.encryption.SecretField(blank=True, null=True)),
                (
                    "concurrency",
                    models.PositiveSmallIntegerField(blank=True, null=True),
                ),
                (
                    "rate",
                    models.PositiveIntegerField(blank=True, null=True),
                ),
                ("created_at", models.DateTimeField()),
                ("retired_at", models.DateTimeField(blank=True, null=True)),
                ("called_at", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="lanebreaker",
            name="connection",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="sweeps.connection",
            ),
        ),
        migrations.AddField(
            model_name="operation",
            name="connection",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="sweeps.connection",
            ),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(
                condition=models.Q(("retired_at__isnull", True)),
                fields=("workspace", "service"),
                name="sweeps_one_current_connection",
            ),
        ),
        SealWorkspaces("connection"),
    ]
