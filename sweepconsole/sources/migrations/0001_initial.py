import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sweeps", "0014_owners_and_old_secrets"),
    ]

    operations = [
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rule", models.CharField(max_length=200)),
                ("digest", models.CharField(max_length=64)),
                ("key", models.TextField()),
                ("ref", models.TextField()),
                ("packed", models.TextField()),
                ("amount", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("found_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                (
                    "payment",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("unconfirmed", "Unconfirmed"),
                            ("doubtful", "Doubtful"),
                        ],
                        max_length=16,
                    ),
                ),
                ("payment_note", models.TextField(blank=True)),
                ("asked_at", models.DateTimeField(null=True)),
                ("ask_at", models.DateTimeField(null=True)),
                ("needs_approval", models.BooleanField(default=False)),
                ("approved_at", models.DateTimeField(null=True)),
                ("approved_by", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("repaired", "Repaired"),
                            ("cleared", "Cleared"),
                            ("replaced", "Replaced"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("conditions", models.JSONField(null=True)),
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
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("closed_at__isnull", True)),
                        fields=["rule", "due_at", "id"],
                        name="sources_finding_due",
                    ),
                    models.Index(
                        condition=models.Q(("closed_at__isnull", True), _negated=True),
                        fields=["rule", "key"],
                        name="sources_finding_earlier",
                    ),
                    models.Index(
                        condition=models.Q(("closed_at__isnull", True), _negated=True),
                        fields=["closed_at"],
                        name="sources_finding_closed",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("closed_at__isnull", True)),
                        fields=("rule", "key", "workspace"),
                        name="sources_one_open_finding",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("status__in", ["open", "repaired", "cleared", "replaced"])
                        ),
                        name="sources_finding_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rule", models.CharField(max_length=200)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("next_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("position", models.JSONField(null=True)),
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
            options={
                "verbose_name": "rule",
                "constraints": [
                    models.UniqueConstraint(fields=("rule", "workspace"), name="sources_one_scan")
                ],
            },
        ),
    ]
