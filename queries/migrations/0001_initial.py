import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sweeps", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Generation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("ref", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("working", "Working"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        default="working",
                        max_length=16,
                    ),
                ),
                ("request", models.TextField()),
                ("outcome", models.TextField(blank=True)),
                ("abandoned", models.BooleanField(default=False)),
                ("repeats", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField(db_index=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "working")),
                        fields=["workspace", "created_at", "id"],
                        name="queries_generation_working",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "ref"), name="queries_generation_ref"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["working", "succeeded", "failed"])),
                        name="queries_generation_status",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("repeats", ""), _negated=True),
                        fields=("workspace", "repeats"),
                        name="queries_one_repeat",
                    ),
                ],
            },
        ),
    ]
