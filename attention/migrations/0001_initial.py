import datetime

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import attention.models.kinds
import sweeps.models.workspaces


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sweeps", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Kind",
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
                (
                    "name",
                    models.CharField(help_text="Records name the kind by this.", max_length=200),
                ),
                (
                    "severity",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("error", "Error"),
                            ("critical", "Critical"),
                        ],
                        default="warning",
                        max_length=16,
                    ),
                ),
                (
                    "retired",
                    models.BooleanField(
                        default=False,
                        help_text="Its open items are closed, and no new one can be raised.",
                    ),
                ),
                (
                    "escalate_after",
                    models.DurationField(
                        blank=True,
                        help_text="How long an item may be overdue and unacknowledged, such as 4 hours.",
                        null=True,
                        validators=[attention.models.kinds.validate_period],
                    ),
                ),
                (
                    "escalate_to",
                    models.CharField(
                        blank=True, help_text="Who is then added to its audience.", max_length=220
                    ),
                ),
                (
                    "remind_before",
                    models.DurationField(
                        blank=True, null=True, validators=[attention.models.kinds.validate_period]
                    ),
                ),
                (
                    "remind_every",
                    models.DurationField(
                        blank=True, null=True, validators=[attention.models.kinds.validate_repeat]
                    ),
                ),
                (
                    "overdue_reminders",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(20)],
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"), name="attention_kind_name"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("severity__in", ["info", "warning", "error", "critical"])
                        ),
                        name="attention_kind_severity",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Policy",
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
                (
                    "enabled",
                    models.BooleanField(
                        default=False,
                        help_text="By email. Each person can then also ask for a digest and for quiet hours.",
                        verbose_name="send reminders",
                    ),
                ),
                (
                    "remind_before",
                    models.DurationField(
                        default=datetime.timedelta(days=1),
                        help_text="One reminder goes this long before an item is due. For none, write 0 hours.",
                        validators=[attention.models.kinds.validate_period],
                    ),
                ),
                (
                    "remind_every",
                    models.DurationField(
                        default=datetime.timedelta(days=1),
                        help_text="The time between reminders of an overdue item.",
                        validators=[attention.models.kinds.validate_repeat],
                    ),
                ),
                (
                    "overdue_reminders",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="How many. The first goes when it falls due.",
                        validators=[django.core.validators.MaxValueValidator(20)],
                    ),
                ),
                (
                    "follow_suggestions",
                    models.BooleanField(
                        default=True, help_text="Where a kind suggests other figures, use those."
                    ),
                ),
            ],
            options={
                "verbose_name": "reminder policy",
                "verbose_name_plural": "reminder policies",
                "constraints": [
                    models.UniqueConstraint(fields=("workspace",), name="attention_one_policy")
                ],
            },
        ),
        migrations.CreateModel(
            name="Responsibility",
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
                (
                    "name",
                    models.CharField(
                        help_text="Records address it as responsibility:NAME.", max_length=200
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "responsibilities",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"), name="attention_responsibility_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True,
                        max_length=64,
                        validators=[sweeps.models.workspaces.validate_time_zone],
                    ),
                ),
                ("quiet_from", models.TimeField(blank=True, null=True)),
                ("quiet_until", models.TimeField(blank=True, null=True)),
                ("digest_at", models.TimeField(blank=True, null=True)),
                ("digest_since", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Mailbox",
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
                ("person", models.CharField(max_length=200)),
                ("digest_from", models.DateTimeField(blank=True, null=True)),
                ("held_since", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name_plural": "mailboxes",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "person"), name="attention_mailbox_person"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Item",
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
                ("key", models.CharField(max_length=200)),
                ("generation", models.PositiveIntegerField(default=1)),
                ("superseded", models.BooleanField(default=False)),
                (
                    "kind",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="items",
                        to="attention.kind",
                    ),
                ),
                ("title", models.TextField()),
                ("details", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("resolved", "Resolved"),
                            ("expired", "Expired"),
                            ("retired", "Retired"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("count", models.PositiveIntegerField(default=1)),
                ("raised_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField(blank=True, null=True)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("rank", models.PositiveSmallIntegerField(default=0)),
                ("remind_at", models.DateTimeField(blank=True, null=True)),
                ("acknowledged_by", models.CharField(blank=True, max_length=200)),
                ("acknowledged_at", models.DateTimeField(blank=True, null=True)),
                ("escalated_at", models.DateTimeField(blank=True, null=True)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                ("closed_by", models.TextField(blank=True)),
                ("resolution", models.TextField(blank=True)),
            ],
            options={
                "verbose_name": "attention item",
                "indexes": [
                    models.Index(fields=["workspace", "key"], name="attention_item_history"),
                    models.Index(
                        condition=models.Q(("status", "open")),
                        fields=["workspace", "-rank", "due_at"],
                        name="attention_item_open",
                    ),
                    models.Index(
                        condition=models.Q(("status", "open"), ("expires_at__isnull", False)),
                        fields=["workspace", "expires_at", "id"],
                        name="attention_item_expiring",
                    ),
                    models.Index(
                        condition=models.Q(("status", "open"), ("remind_at__isnull", False)),
                        fields=["workspace", "remind_at", "id"],
                        name="attention_item_reminding",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("status__in", ["open", "resolved", "expired", "retired"])
                        ),
                        name="attention_item_status",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("superseded", False)),
                        fields=("workspace", "key"),
                        name="attention_one_latest_item",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status", "open"), ("superseded", True), _negated=True),
                        name="attention_open_item_is_latest",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Holder",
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
                (
                    "responsibility",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="holders",
                        to="attention.responsibility",
                    ),
                ),
                ("person", models.CharField(max_length=200)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "person"], name="attention_holder_duties")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("responsibility", "person"), name="attention_one_holder"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Key",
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
                ("key", models.CharField(max_length=200)),
                ("generation", models.PositiveIntegerField(default=0)),
                (
                    "item",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="attention.item",
                    ),
                ),
                ("touched_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "key"), name="attention_key_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="Audience",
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
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audience",
                        to="attention.item",
                    ),
                ),
                ("target", models.CharField(max_length=220)),
                ("by_escalation", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("item", "target", "by_escalation"), name="attention_one_audience"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Snooze",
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
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="snoozes",
                        to="attention.item",
                    ),
                ),
                ("person", models.CharField(max_length=200)),
                ("until", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("item", "person"), name="attention_one_snooze")
                ],
            },
        ),
        migrations.CreateModel(
            name="Reminder",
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
                (
                    "mailbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reminders",
                        to="attention.mailbox",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reminders",
                        to="attention.item",
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("due_soon", "Due Soon"),
                            ("overdue", "Overdue"),
                            ("escalation", "Escalation"),
                            ("digest", "Digest"),
                        ],
                        max_length=16,
                    ),
                ),
                ("slot", models.PositiveIntegerField()),
                ("send_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("sent_at__isnull", True)),
                        fields=["mailbox", "send_at"],
                        name="attention_reminder_planned",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("type__in", ["due_soon", "overdue", "escalation", "digest"])
                        ),
                        name="attention_reminder_type",
                    ),
                    models.UniqueConstraint(
                        fields=("item", "mailbox", "type", "slot"), name="attention_one_reminder"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("item", None)),
                        fields=("mailbox", "slot"),
                        name="attention_one_digest",
                    ),
                ],
            },
        ),
    ]
