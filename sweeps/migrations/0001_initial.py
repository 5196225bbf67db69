import datetime

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sweeps.models.workspaces


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "sweep",
                    models.CharField(
                        editable=False, max_length=64, primary_key=True, serialize=False
                    ),
                ),
                (
                    "enabled",
                    models.BooleanField(default=True, help_text="Turned off, the sweep is paused."),
                ),
                (
                    "minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="interval in minutes",
                    ),
                ),
            ],
            options={
                "ordering": ["sweep"],
            },
        ),
        migrations.CreateModel(
            name="PassSetting",
            fields=[
                (
                    "name",
                    models.CharField(
                        editable=False, max_length=200, primary_key=True, serialize=False
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("live", "Live"),
                            ("observing", "Observing"),
                            ("paused", "Paused"),
                        ],
                        default="live",
                        help_text="An observing pass counts what is due, but changes and sends nothing.",
                        max_length=16,
                    ),
                ),
                (
                    "after",
                    models.DurationField(
                        blank=True,
                        help_text="How long past its time a record is left alone.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0)),
                            django.core.validators.MaxValueValidator(
                                datetime.timedelta(days=36500)
                            ),
                        ],
                        verbose_name="grace period",
                    ),
                ),
                (
                    "limit",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Records tried per run.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "limit_per_workspace",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="The same, for each workspace.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "attempts",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Failures before parking.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "brake_floor",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Up to this many due records never trip the brake.",
                        null=True,
                    ),
                ),
                (
                    "stranded_after",
                    models.DurationField(
                        blank=True,
                        help_text="A record due for longer than this is stranded.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0)),
                            django.core.validators.MaxValueValidator(
                                datetime.timedelta(days=36500)
                            ),
                        ],
                    ),
                ),
                (
                    "waiting_limit",
                    models.DurationField(
                        blank=True,
                        help_text="A record that the pass keeps postponing for longer than this is stranded.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0)),
                            django.core.validators.MaxValueValidator(
                                datetime.timedelta(days=36500)
                            ),
                        ],
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(max_length=64, unique=True)),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        help_text="Such as Europe/Berlin. Imported times without an offset are read in it.",
                        max_length=64,
                        validators=[sweeps.models.workspaces.validate_time_zone],
                    ),
                ),
                (
                    "observing",
                    models.BooleanField(
                        default=False,
                        help_text="Sweeps count what is due here, but change and send nothing.",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
            ],
            options={
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sweep", models.CharField(max_length=64)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("command", "Command"),
                            ("console", "Console"),
                            ("retry", "Retry"),
                            ("change", "Change"),
                        ],
                        max_length=16,
                    ),
                ),
                ("actor", models.TextField()),
                ("host", models.TextField()),
                ("whole", models.BooleanField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("ok", "Ok"),
                            ("failed", "Failed"),
                            ("braked", "Braked"),
                            ("paused", "Paused"),
                            ("interrupted", "Interrupted"),
                            ("refused", "Refused"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(db_index=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["sweep", "-id"], name="sweeps_run_latest"),
                    models.Index(
                        condition=models.Q(("status", "running")),
                        fields=["sweep"],
                        name="sweeps_run_open",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Breaker",
            fields=[
                ("service", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("strikes", models.JSONField(default=list)),
                ("suspects", models.JSONField(default=list)),
                ("is_open", models.BooleanField(default=False)),
                ("closed_at", models.DateTimeField(null=True)),
                ("quiet_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="RunLock",
            fields=[
                ("sweep", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("token", models.UUIDField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="sweeps.workspace",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sweeps_memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("admin", "Admin"),
                        ],
                        default="viewer",
                        max_length=16,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "user"), name="sweeps_one_membership"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Backoff",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("pass_name", models.CharField(max_length=200)),
                ("record_id", models.TextField()),
                ("next_try_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("why", models.TextField(blank=True)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("unavailable_since", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["pass_name", "next_try_at"], name="sweeps_backoff_ready")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("pass_name", "record_id"), name="sweeps_one_backoff"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Release",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("pass_name", models.CharField(max_length=200)),
                ("record_id", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("pass_name", "record_id"), name="sweeps_one_release"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Operation",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("pass_name", models.CharField(max_length=200)),
                ("record_id", models.TextField()),
                ("step", models.TextField()),
                ("key", models.TextField()),
                ("request", models.JSONField(null=True)),
                ("was_due", models.BooleanField()),
                ("prepared_at", models.DateTimeField()),
                ("answered_at", models.DateTimeField(null=True)),
                ("answer", models.JSONField(null=True)),
                ("refused", models.BooleanField(default=False)),
                ("finished_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["key"], name="sweeps_operation_key")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at__isnull", True)),
                        fields=("pass_name", "record_id"),
                        name="sweeps_one_unfinished_operation",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Cause",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("fingerprint", models.CharField(max_length=64)),
                ("kind", models.CharField(max_length=64)),
                (
                    "severity",
                    models.CharField(
                        choices=[("info", "Info"), ("warning", "Warning"), ("error", "Error")],
                        max_length=16,
                    ),
                ),
                ("pass_name", models.CharField(blank=True, max_length=200)),
                ("error_type", models.TextField(blank=True)),
                ("pattern", models.TextField()),
                ("open_count", models.PositiveIntegerField(default=0)),
                ("total", models.PositiveIntegerField(default=0)),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("fingerprint"),
                        django.db.models.functions.comparison.Coalesce(
                            "workspace", 0, output_field=models.BigIntegerField()
                        ),
                        name="sweeps_one_cause",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("kind", models.CharField(max_length=200)),
                ("at", models.DateTimeField(db_index=True)),
                ("actor", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="sweeps.run",
                    ),
                ),
                ("record_type", models.CharField(max_length=200)),
                ("record_id", models.TextField()),
                ("record_ref", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("payload", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["record_id", "record_type"], name="sweeps_event_timeline")
                ],
            },
        ),
        migrations.CreateModel(
            name="PassResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="sweeps.run",
                    ),
                ),
                ("pass_name", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("ok", "Ok"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                            ("paused", "Paused"),
                            ("observing", "Observing"),
                            ("unconfigured", "Unconfigured"),
                            ("braked", "Braked"),
                        ],
                        default="ok",
                        max_length=16,
                    ),
                ),
                ("crashed", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
                ("due", models.PositiveIntegerField(default=0)),
                ("done", models.PositiveIntegerField(default=0)),
                ("skipped", models.PositiveIntegerField(default=0)),
                ("waiting", models.PositiveIntegerField(default=0)),
                ("failed", models.PositiveIntegerField(default=0)),
                ("released", models.PositiveIntegerField(default=0)),
                ("oldest_due_at", models.DateTimeField(blank=True, null=True)),
                ("turns", models.JSONField(blank=True, default=list)),
                ("cursor", models.TextField(blank=True)),
                ("behind", models.BooleanField(default=False)),
            ],
            options={
                "indexes": [models.Index(fields=["pass_name", "-id"], name="sweeps_result_latest")],
            },
        ),
        migrations.CreateModel(
            name="SweepException",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("kind", models.CharField(max_length=64)),
                (
                    "severity",
                    models.CharField(
                        choices=[("info", "Info"), ("warning", "Warning"), ("error", "Error")],
                        max_length=16,
                    ),
                ),
                ("pass_name", models.CharField(blank=True, max_length=200)),
                ("record_type", models.CharField(blank=True, max_length=200)),
                ("record_id", models.TextField(blank=True)),
                ("record_ref", models.TextField(blank=True)),
                (
                    "cause",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="exceptions",
                        to="sweeps.cause",
                    ),
                ),
                ("message", models.TextField()),
                ("payload", models.JSONField(blank=True, default=dict)),
                ("opened_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("snoozed_until", models.DateTimeField(blank=True, null=True)),
                ("closed_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("closed_by", models.TextField(blank=True)),
                ("resolution", models.TextField(blank=True)),
            ],
            options={
                "verbose_name": "exception",
                "indexes": [
                    models.Index(fields=["workspace", "-id"], name="sweeps_exception_list"),
                    models.Index(
                        condition=models.Q(("closed_at__isnull", True)),
                        fields=["pass_name", "kind"],
                        name="sweeps_exception_of_pass",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("record_id"),
                        models.F("record_type"),
                        models.F("kind"),
                        models.F("pass_name"),
                        django.db.models.functions.comparison.Coalesce(
                            "workspace", 0, output_field=models.BigIntegerField()
                        ),
                        condition=models.Q(("closed_at__isnull", True)),
                        name="sweeps_one_open_exception",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                (
                    "exception",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="sweeps.sweepexception",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="sweeps.run",
                    ),
                ),
                ("at", models.DateTimeField(db_index=True)),
                ("actor", models.TextField()),
                ("succeeded", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True)),
                ("traceback", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="RunRequest",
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
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
                ("sweep", models.CharField(max_length=64)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("command", "Command"),
                            ("console", "Console"),
                            ("retry", "Retry"),
                            ("change", "Change"),
                        ],
                        max_length=16,
                    ),
                ),
                ("pass_name", models.CharField(blank=True, max_length=200)),
                (
                    "exception",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="sweeps.sweepexception",
                    ),
                ),
                ("actor", models.TextField()),
                ("requested_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("result", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("sweep"),
                        models.F("pass_name"),
                        django.db.models.functions.comparison.Coalesce(
                            "workspace", 0, output_field=models.BigIntegerField()
                        ),
                        django.db.models.functions.comparison.Coalesce(
                            "exception", 0, output_field=models.BigIntegerField()
                        ),
                        condition=models.Q(
                            ("finished_at__isnull", True),
                            models.Q(
                                ("started_at__isnull", True),
                                ("exception__isnull", False),
                                _connector="OR",
                            ),
                        ),
                        name="sweeps_one_unfinished_request",
                    )
                ],
            },
        ),
    ]
