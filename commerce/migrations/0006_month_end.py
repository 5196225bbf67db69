from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from sweeps.tenancy.operations import SealWorkspaces

LOOKUP_TAKES = timedelta(minutes=10)


def mark_recovered(apps: Any, editor: Any) -> None:
    """A payment that a run saw succeed is dated by that lookup, just before the run's event."""
    by_a_run = apps.get_model("sweeps", "Event").objects.filter(
        record_id=Cast(models.OuterRef("order"), models.TextField()),
        record_type="commerce.order",
        kind="payment.reported",
        run__isnull=False,
        payload__status="succeeded",
        at__range=(models.OuterRef("at"), models.OuterRef("at") + LOOKUP_TAKES),
    )
    named = by_a_run.alias(payment=Cast(KT("payload__payment"), models.TextField()))
    succeeded = apps.get_model("commerce", "Payment").objects.filter(status="succeeded")
    succeeded.filter(models.Exists(named.filter(payment=models.OuterRef("ref")))).update(
        recovered=True
    )


def date_write_offs(apps: Any, editor: Any) -> None:
    """A debt was written off by resolving its exception."""
    resolved = apps.get_model("sweeps", "SweepException").objects.filter(
        record_id=Cast(models.OuterRef("pk"), models.TextField()),
        record_type="commerce.order",
        kind__in=["refund_due", "refund_failed"],
        closed_at__isnull=False,
    )
    apps.get_model("commerce", "Order").objects.filter(written_off__gt=0).update(
        written_off_at=models.Subquery(resolved.order_by("-closed_at").values("closed_at")[:1])
    )


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0005_notice_cursor"),
        ("sweeps", "0012_lanes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Difference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=255)),
                ("ref", models.CharField(max_length=255)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("matched", "Matched"),
                            ("differing", "Differing"),
                            ("only_theirs", "Only theirs"),
                            ("only_ours", "Only ours"),
                            ("too_recent", "Too recent to judge"),
                            ("no_money", "Holding no money"),
                            ("elsewhere", "In another workspace"),
                            ("repeated", "Repeated rows"),
                        ],
                        max_length=16,
                    ),
                ),
                ("signature", models.TextField()),
                ("why", models.TextField()),
                ("stake", models.PositiveBigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("theirs", models.JSONField(blank=True, default=dict)),
                ("as_of", models.DateTimeField()),
                ("our_state", models.TextField(blank=True)),
                ("found_at", models.DateTimeField()),
                ("agreed_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("matched", "Matched"),
                            ("differing", "Differing"),
                            ("only_theirs", "Only theirs"),
                            ("only_ours", "Only ours"),
                            ("too_recent", "Too recent to judge"),
                            ("no_money", "Holding no money"),
                            ("elsewhere", "In another workspace"),
                            ("repeated", "Repeated rows"),
                        ],
                        max_length=16,
                    ),
                ),
                ("provider_ref", models.CharField(blank=True, max_length=255)),
                ("at", models.DateTimeField()),
                ("why", models.TextField()),
                ("stake", models.PositiveBigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("resolved", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Reconciliation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("actor", models.TextField()),
                ("at", models.DateTimeField(db_index=True)),
                ("finished", models.BooleanField(default=False)),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("as_of", models.DateTimeField()),
                ("totals", models.JSONField(blank=True, default=dict)),
                ("opened", models.PositiveIntegerField(default=0)),
                ("closed", models.PositiveIntegerField(default=0)),
                ("resolved", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.AddField(
            model_name="payment",
            name="recovered",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="adjustment",
            index=models.Index(
                fields=["workspace", "ended_at", "created_at"], name="commerce_adjustment_by_date"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("void_reason", "window_expired")),
                fields=["workspace", "voided_at"],
                name="commerce_order_lapsed",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("released_at__isnull", False)),
                fields=["workspace", "released_at"],
                name="commerce_order_released",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("written_off__gt", 0)),
                fields=["workspace"],
                name="commerce_order_written_off",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["workspace", "at", "id"], name="commerce_payment_by_date"),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("refunded__gt", 0)),
                fields=["workspace", "refunds_at", "at"],
                name="commerce_payment_refunded",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(
                    models.Q(("dispute", ""), _negated=True),
                    ("charged_back__gt", 0),
                    _connector="OR",
                ),
                fields=["workspace", "dispute_at", "at"],
                name="commerce_payment_disputed",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("returned_at__isnull", False)),
                fields=["workspace", "returned_at"],
                name="commerce_payment_returned",
            ),
        ),
        migrations.AddField(
            model_name="difference",
            name="payment",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="commerce.payment",
            ),
        ),
        migrations.AddField(
            model_name="difference",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="sweeps.workspace",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="difference",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="commerce.difference",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="payment",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="commerce.payment",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="sweeps.workspace",
            ),
        ),
        migrations.AddField(
            model_name="reconciliation",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="sweeps.workspace",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="reconciliation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="findings",
                to="commerce.reconciliation",
            ),
        ),
        migrations.AddIndex(
            model_name="difference",
            index=models.Index(
                condition=models.Q(("agreed_at", None)),
                fields=["workspace", "id"],
                name="commerce_difference_standing",
            ),
        ),
        migrations.AddConstraint(
            model_name="difference",
            constraint=models.UniqueConstraint(
                fields=("workspace", "key"), name="commerce_difference_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="difference",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "outcome__in",
                        [
                            "matched",
                            "differing",
                            "only_theirs",
                            "only_ours",
                            "too_recent",
                            "no_money",
                            "elsewhere",
                            "repeated",
                        ],
                    )
                ),
                name="commerce_difference_outcome",
            ),
        ),
        migrations.AddIndex(
            model_name="reconciliation",
            index=models.Index(fields=["workspace", "id"], name="commerce_reconciliation_list"),
        ),
        migrations.AddField(
            model_name="order",
            name="written_off_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("figure", models.CharField(max_length=16)),
                ("amount", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("ref", models.CharField(blank=True, max_length=200)),
                ("provider_ref", models.CharField(blank=True, max_length=255)),
                ("note", models.TextField()),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="commerce.order",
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
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "at"], name="commerce_correction_by_date")
                ],
            },
        ),
        SealWorkspaces("correction", "difference", "finding", "reconciliation"),
        migrations.RunPython(mark_recovered, migrations.RunPython.noop),
        migrations.RunPython(date_write_offs, migrations.RunPython.noop),
    ]
