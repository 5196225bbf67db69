from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db import migrations, models
from django.db.models import Count, F, Sum
from django.utils import timezone

from sweeps.tenancy.operations import SealWorkspaces

FURTHEST = ("succeeded", "authorized", "uncertain", "pending", "failed", "cancelled")


def carry_over(apps: Any, editor: Any) -> None:
    payments = apps.get_model("commerce", "Payment").objects
    payments.filter(disputed=True).update(dispute="open")
    _set_duplicates_aside(payments)
    recent = models.Q(at__gte=timezone.now() - timedelta(days=180)) | models.Q(dispute="open")
    received = payments.filter(recent, status__in=["authorized", "succeeded"])
    received.update(recheck_at=F("at") + timedelta(hours=1))
    _record_debts(apps)
    _name_grants(apps)
    if editor.connection.vendor == "postgresql":  # A table with checks pending cannot be altered.
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


def _set_duplicates_aside(payments: Any) -> None:
    named = payments.exclude(provider_ref="").values("workspace", "provider_ref")
    for shared in list(named.annotate(n=Count("*")).filter(n__gt=1)):
        del shared["n"]
        original, *others = sorted(
            payments.filter(**shared).select_related("order"),
            key=lambda each: (FURTHEST.index(each.status), -each.refunded, each.pk),
        )
        for each in others:
            if each.order_id != original.order_id and each.status not in ("failed", "cancelled"):
                each.doubt = (
                    f"It was reported as {each.status}, but the provider knows it as payment "
                    f"{original.ref!r} of order {original.order.ref!r}, so it does not count here."
                )
            each.status, each.check_at = "duplicate", None
            each.save()


def _record_debts(apps: Any) -> None:
    """Only exceptions showed that a refund had failed, or that a person had let a debt go."""
    orders = apps.get_model("commerce", "Order").objects
    told = apps.get_model("sweeps", "SweepException").objects.filter(record_type="commerce.order")
    for failure in told.filter(kind="refund_failed", closed_at=None):
        order, amount = orders.get(pk=failure.record_id), failure.payload["amount"]
        order.refunds_owed = amount
        order.save()
        bounced = order.adjustments.filter(status="succeeded", amount=amount).last()
        if bounced and "It still counts as refunded here." in failure.message:
            bounced.status, bounced.ended_at = "failed", failure.last_seen_at
            bounced.save()
            order.payments.filter(pk=bounced.payment_id, refunded__gte=amount).update(
                refunded=F("refunded") - amount, bounced_at=bounced.ended_at
            )
    # Failed refunds are counted from here on. What the earlier ones come to is settled as it stood.
    failed = models.Q(adjustments__status="failed")
    for order in orders.annotate(failed=Sum("adjustments__amount", filter=failed)).filter(
        failed__gt=0
    ):
        for amount in filter(None, (-order.failed, order.refunds_owed)):
            order.debt_changes.create(
                workspace_id=order.workspace_id, amount=amount, at=timezone.now()
            )
    latest = {each.record_id: each for each in told.filter(kind="refund_due").order_by("pk")}
    for pk, due in latest.items():
        if due.closed_at and due.resolution != "Nothing is owed.":
            order = orders.get(pk=pk)
            succeeded = order.payments.filter(status="succeeded")
            kept = succeeded.aggregate(sum=Sum(F("amount") - F("refunded"), default=0))["sum"]
            claim = 0 if order.status == "void" or order.released_at else order.total
            amount = max(min(int(kept) - claim, due.payload["amount"]), 0)
            order.written_off = order.surplus_written_off = amount
            order.save()


def _name_grants(apps: Any) -> None:
    """An order's grant is named after the order and the number of its line."""
    lines = apps.get_model("commerce", "OrderLine").objects.select_related("stock").order_by("pk")
    grants = apps.get_model("commerce", "Grant").objects
    for grant in grants.filter(status="active", ref__regex=r"/[1-9][0-9]{0,3}$").iterator():
        ref, _, number = grant.ref.rpartition("/")
        theirs = lines.filter(order__workspace=grant.workspace_id, order__ref=ref)
        for line in theirs[int(number) - 1 : int(number)]:
            grant.sku = line.stock.sku
            grant.series = sha256(f"{grant.sku}\n{grant.holder}".encode()).hexdigest()
            grant.save()


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0003_hold_owner_indexes"),
        ("sweeps", "0009_approve_in_bulk"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="adjustment",
            name="commerce_adjustment_status",
        ),
        migrations.RemoveConstraint(
            model_name="payment",
            name="commerce_payment_status",
        ),
        migrations.AddField(
            model_name="adjustment",
            name="ended_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="adjustment",
            name="outside",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="adjustment",
            name="restock",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="bill", name="approved", field=models.BooleanField(default=False)
        ),
        migrations.AddField(
            model_name="grant",
            name="revoked_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="grant",
            name="series",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="grant",
            name="sku",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="grant",
            name="valid_from",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="amended_from",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="order",
            name="cleared_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="refunds_owed",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="order",
            name="surplus_written_off",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="order",
            name="unconfirmed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="order",
            name="unsent_tries",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="order",
            name="waived",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="order",
            name="written_off",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="payment",
            name="bounced_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="charged_back",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="payment",
            name="dispute",
            field=models.CharField(
                blank=True,
                choices=[
                    ("inquiry", "Inquiry"),
                    ("open", "Open"),
                    ("won", "Won"),
                    ("lost", "Lost"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="dispute_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="dispute_ref",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="payment",
            name="doubt",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="provider_id",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="payment",
            name="provider_refunded",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="read_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="recheck_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="refunds_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="repeated_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="returned_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="total_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="payment",
            name="undated",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="adjustment",
            name="status",
            field=models.CharField(
                choices=[
                    ("in_progress", "In Progress"),
                    ("succeeded", "Succeeded"),
                    ("failed", "Failed"),
                    ("duplicate", "Duplicate"),
                ],
                default="in_progress",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="payment",
            name="status",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("uncertain", "Uncertain"),
                    ("authorized", "Authorized"),
                    ("succeeded", "Succeeded"),
                    ("failed", "Failed"),
                    ("cancelled", "Cancelled"),
                    ("duplicate", "Duplicate"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="DebtChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("amount", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("is_unexplained", models.BooleanField(default=False)),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=models.PROTECT, related_name="debt_changes", to="commerce.order"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="sweeps.workspace",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        SealWorkspaces("debtchange"),
        migrations.RunPython(carry_over),
        migrations.RemoveField(
            model_name="payment",
            name="disputed",
        ),
        migrations.AddIndex(
            model_name="adjustment",
            index=models.Index(fields=["provider_ref"], name="commerce_adjustment_provider"),
        ),
        migrations.AddIndex(
            model_name="grant",
            index=models.Index(fields=["series"], name="commerce_grant_series"),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("recheck_at__isnull", False)),
                fields=["workspace", "recheck_at", "id"],
                name="commerce_payment_to_reread",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("doubt", ""), _negated=True),
                fields=["workspace"],
                name="commerce_payment_doubted",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["provider_id"], name="commerce_payment_provider_id"),
        ),
        migrations.AddConstraint(
            model_name="adjustment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["in_progress", "succeeded", "failed", "duplicate"])
                ),
                name="commerce_adjustment_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "pending",
                            "uncertain",
                            "authorized",
                            "succeeded",
                            "failed",
                            "cancelled",
                            "duplicate",
                        ],
                    )
                ),
                name="commerce_payment_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.CheckConstraint(
                condition=models.Q(("dispute__in", ["", "inquiry", "open", "won", "lost"])),
                name="commerce_payment_dispute",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    models.Q(("provider_ref", ""), _negated=True),
                    models.Q(("status", "duplicate"), _negated=True),
                ),
                fields=("workspace", "provider_ref"),
                name="commerce_payment_counts_once",
            ),
        ),
    ]
