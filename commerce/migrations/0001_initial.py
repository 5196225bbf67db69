import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sweeps", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Stock",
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
                ("sku", models.CharField(max_length=200)),
                ("on_hand", models.PositiveIntegerField(default=0)),
                ("reserved", models.PositiveIntegerField(default=0)),
                ("pooled", models.BooleanField(default=False)),
                ("supplier", models.CharField(blank=True, max_length=200)),
                ("grant_days", models.PositiveIntegerField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "stock item",
                "verbose_name_plural": "stock",
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "sku"), name="commerce_stock_sku"),
                    models.CheckConstraint(
                        condition=models.Q(("reserved__lte", models.F("on_hand"))),
                        name="commerce_stock_not_oversold",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Order",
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
                            ("initiated", "Initiated"),
                            ("pending", "Pending"),
                            ("fulfilled", "Fulfilled"),
                            ("needs_attention", "Needs Attention"),
                            ("void", "Void"),
                        ],
                        default="initiated",
                        max_length=16,
                    ),
                ),
                (
                    "terms",
                    models.CharField(
                        choices=[
                            ("pay_now", "Pay Now"),
                            ("deposit", "Deposit"),
                            ("on_account", "On Account"),
                        ],
                        default="pay_now",
                        max_length=16,
                    ),
                ),
                ("currency", models.CharField(max_length=3)),
                ("total", models.PositiveBigIntegerField()),
                ("deposit", models.PositiveBigIntegerField(blank=True, null=True)),
                ("customer", models.TextField(blank=True)),
                ("metadata", models.JSONField(blank=True, default=dict)),
                ("created_at", models.DateTimeField()),
                ("pay_by", models.DateTimeField(blank=True, null=True)),
                ("voided_at", models.DateTimeField(blank=True, null=True)),
                ("voided_by", models.TextField(blank=True)),
                ("void_reason", models.TextField(blank=True)),
                ("released_at", models.DateTimeField(blank=True, null=True)),
                ("fulfill_at", models.DateTimeField(blank=True, null=True)),
                ("fulfillment_key", models.CharField(blank=True, max_length=200)),
                ("fulfillment_sent_at", models.DateTimeField(blank=True, null=True)),
                ("fulfilled_at", models.DateTimeField(blank=True, null=True)),
                ("billed", models.BooleanField(default=False)),
                ("billing_account", models.CharField(blank=True, max_length=200)),
                ("balance", models.PositiveBigIntegerField(blank=True, null=True)),
                ("balance_at", models.DateTimeField(blank=True, null=True)),
                ("balance_due_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status__in", ["initiated", "pending"])),
                        fields=["workspace", "pay_by", "id"],
                        name="commerce_order_elapsing",
                    ),
                    models.Index(
                        condition=models.Q(("status", "needs_attention")),
                        fields=["workspace"],
                        name="commerce_order_flagged",
                    ),
                    models.Index(
                        condition=models.Q(("balance_due_at__isnull", False)),
                        fields=["workspace", "balance_due_at", "id"],
                        name="commerce_order_mirrored",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "ref"), name="commerce_order_ref"),
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                ["initiated", "pending", "fulfilled", "needs_attention", "void"],
                            )
                        ),
                        name="commerce_order_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("terms__in", ["pay_now", "deposit", "on_account"])),
                        name="commerce_order_terms",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Cart",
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
                            ("open", "Open"),
                            ("abandoned", "Abandoned"),
                            ("ordered", "Ordered"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "open")),
                        fields=["workspace", "expires_at", "id"],
                        name="commerce_cart_expiring",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "ref"), name="commerce_cart_ref"),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["open", "abandoned", "ordered"])),
                        name="commerce_cart_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Grant",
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
                        choices=[("active", "Active"), ("expired", "Expired")],
                        default="active",
                        max_length=16,
                    ),
                ),
                ("holder", models.TextField()),
                ("valid_until", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "active")),
                        fields=["workspace", "valid_until", "id"],
                        name="commerce_grant_lapsing",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "ref"), name="commerce_grant_ref"),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["active", "expired"])),
                        name="commerce_grant_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField(max_length=255, unique=True)),
                ("provider_ref", models.CharField(db_index=True, max_length=255)),
                ("aliases", models.JSONField(blank=True, null=True)),
                ("received_at", models.DateTimeField(db_index=True)),
                ("match_at", models.DateTimeField(blank=True, null=True)),
                ("reported", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "provider notice",
                "indexes": [
                    models.Index(
                        condition=models.Q(("match_at__isnull", False)),
                        fields=["match_at", "id"],
                        name="commerce_notice_unmatched",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RequestKey",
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
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("expires_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("answer", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("completed_at__isnull", True)),
                        fields=["expires_at"],
                        name="commerce_request_claimed",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "key"), name="commerce_requestkey_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="OrderLine",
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
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="commerce.order",
                    ),
                ),
                (
                    "stock",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="commerce.stock",
                    ),
                ),
                ("quantity", models.PositiveIntegerField()),
                (
                    "obligation",
                    models.CharField(
                        choices=[
                            ("blocked", "Blocked"),
                            ("ready", "Ready"),
                            ("fulfilled", "Fulfilled"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="blocked",
                        max_length=16,
                    ),
                ),
                ("stale_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("stale_at__isnull", False)),
                        fields=["workspace", "stale_at", "id"],
                        name="commerce_line_stale",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Bill",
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
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="bills",
                        to="commerce.order",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("invoice", "Invoice"), ("installment", "Installment")],
                        max_length=16,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("accepted", "Accepted"),
                            ("refused", "Refused"),
                        ],
                        default="scheduled",
                        max_length=16,
                    ),
                ),
                ("amount", models.PositiveBigIntegerField()),
                ("due_at", models.DateTimeField()),
                ("retry_at", models.DateTimeField(blank=True, null=True)),
                ("refusals", models.PositiveSmallIntegerField(default=0)),
                ("key", models.CharField(blank=True, max_length=200)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                ("provider_ref", models.CharField(blank=True, max_length=255)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "scheduled")),
                        fields=["workspace", "due_at", "id"],
                        name="commerce_bill_scheduled",
                    ),
                    models.Index(fields=["provider_ref"], name="commerce_bill_provider"),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("kind__in", ["invoice", "installment"])),
                        name="commerce_bill_kind",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["scheduled", "accepted", "refused"])),
                        name="commerce_bill_status",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("kind", "invoice")),
                        fields=("order",),
                        name="commerce_one_invoice",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Payment",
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
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="commerce.order",
                    ),
                ),
                ("ref", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("uncertain", "Uncertain"),
                            ("authorized", "Authorized"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount", models.PositiveBigIntegerField()),
                ("refunded", models.PositiveBigIntegerField(default=0)),
                ("at", models.DateTimeField()),
                ("provider_ref", models.CharField(blank=True, max_length=255)),
                ("capture_before", models.DateTimeField(blank=True, null=True)),
                ("check_at", models.DateTimeField(blank=True, null=True)),
                ("cancelling", models.BooleanField(default=False)),
                ("disputed", models.BooleanField(default=False)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status__in", ["pending", "uncertain", "authorized"])),
                        fields=["workspace", "at", "id"],
                        name="commerce_payment_unsettled",
                    ),
                    models.Index(
                        condition=models.Q(("check_at__isnull", False)),
                        fields=["check_at"],
                        name="commerce_payment_to_check",
                    ),
                    models.Index(fields=["provider_ref"], name="commerce_payment_provider"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "ref"), name="commerce_payment_ref"
                    ),
                    models.CheckConstraint(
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
                                ],
                            )
                        ),
                        name="commerce_payment_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("refunded__lte", models.F("amount"))),
                        name="commerce_refund_within_payment",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="CartItem",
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
                    "cart",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="items",
                        to="commerce.cart",
                    ),
                ),
                (
                    "stock",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="commerce.stock",
                    ),
                ),
                ("quantity", models.PositiveIntegerField()),
                ("stale", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Adjustment",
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
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="adjustments",
                        to="commerce.order",
                    ),
                ),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="adjustments",
                        to="commerce.payment",
                    ),
                ),
                ("ref", models.CharField(max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[("refund", "Refund"), ("credit", "Credit")],
                        default="refund",
                        max_length=16,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("in_progress", "In Progress"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        default="in_progress",
                        max_length=16,
                    ),
                ),
                ("amount", models.PositiveBigIntegerField()),
                ("refunded_before", models.PositiveBigIntegerField()),
                ("created_at", models.DateTimeField()),
                ("send_at", models.DateTimeField(blank=True, null=True)),
                ("key", models.CharField(blank=True, max_length=200)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                ("provider_ref", models.CharField(blank=True, max_length=255)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "ref"), name="commerce_adjustment_ref"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("kind__in", ["refund", "credit"])),
                        name="commerce_adjustment_kind",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["in_progress", "succeeded", "failed"])),
                        name="commerce_adjustment_status",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("status", "in_progress")),
                        fields=("payment",),
                        name="commerce_one_adjustment_at_a_time",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Hold",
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
                    "stock",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="commerce.stock",
                    ),
                ),
                ("quantity", models.PositiveIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("released", "Released"),
                            ("confirmed", "Confirmed"),
                        ],
                        default="active",
                        max_length=16,
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="commerce.cartitem",
                    ),
                ),
                (
                    "line",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="commerce.orderline",
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "lease",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("pending", "Pending"),
                            ("confirmed", "Confirmed"),
                            ("refused", "Refused"),
                            ("returned", "Returned"),
                        ],
                        max_length=16,
                    ),
                ),
                ("lease_key", models.CharField(blank=True, max_length=200)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("line__isnull", True), ("status", "active")),
                        fields=["workspace", "expires_at", "id"],
                        name="commerce_hold_expiring",
                    ),
                    models.Index(
                        condition=models.Q(("lease", ""), _negated=True),
                        fields=["status", "lease"],
                        name="commerce_hold_leased",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["active", "released", "confirmed"])),
                        name="commerce_hold_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("lease", ""),
                            models.Q(
                                ("lease__in", ["pending", "confirmed", "refused", "returned"]),
                                ("line__isnull", False),
                            ),
                            _connector="OR",
                        ),
                        name="commerce_hold_lease",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("expires_at__isnull", False),
                                ("item__isnull", False),
                                ("line__isnull", True),
                            ),
                            models.Q(("item__isnull", True), ("line__isnull", False)),
                            _connector="OR",
                        ),
                        name="commerce_hold_one_owner",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Voucher",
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
                    "stock",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="vouchers",
                        to="commerce.stock",
                    ),
                ),
                ("code", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("available", "Available"),
                            ("reserved", "Reserved"),
                            ("issued", "Issued"),
                        ],
                        default="available",
                        max_length=16,
                    ),
                ),
                (
                    "hold",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="vouchers",
                        to="commerce.hold",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "available")),
                        fields=["stock", "id"],
                        name="commerce_voucher_free",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("stock", "code"), name="commerce_voucher_code"),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["available", "reserved", "issued"])),
                        name="commerce_voucher_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Movement",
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
                    "stock",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="movements",
                        to="commerce.stock",
                    ),
                ),
                (
                    "hold",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="movements",
                        to="commerce.hold",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("ORDER_RESERVE", "Order Reserve"),
                            ("ORDER_CONFIRM", "Order Confirm"),
                            ("ORDER_RELEASE", "Order Release"),
                            ("ADJUST", "Adjust"),
                        ],
                        max_length=16,
                    ),
                ),
                ("quantity", models.IntegerField()),
                ("reserved_change", models.IntegerField(default=0)),
                ("note", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "kind__in",
                                ["ORDER_RESERVE", "ORDER_CONFIRM", "ORDER_RELEASE", "ADJUST"],
                            )
                        ),
                        name="commerce_movement_kind",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("kind", "ORDER_RESERVE")),
                        fields=("hold",),
                        name="commerce_reserve_once",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("kind__in", ["ORDER_CONFIRM", "ORDER_RELEASE"])),
                        fields=("hold",),
                        name="commerce_confirm_or_release_once",
                    ),
                ],
            },
        ),
    ]
