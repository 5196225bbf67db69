import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0007_external_orders"),
        ("sweeps", "0016_own_connections"),
    ]

    operations = [
        migrations.AddField(
            model_name="hold",
            name="lease_connection",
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
            model_name="notice",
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
            model_name="notice",
            name="workspace",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="sweeps.workspace",
            ),
        ),
        migrations.AddField(
            model_name="noticecursor",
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
            model_name="order",
            name="billing_connection",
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
            model_name="order",
            name="fulfillment_connection",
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
            model_name="payment",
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
        migrations.AlterField(
            model_name="notice",
            name="event_id",
            field=models.CharField(max_length=255),
        ),
        migrations.AlterField(
            model_name="noticecursor",
            name="provider",
            field=models.CharField(max_length=50),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(
                models.F("event_id"),
                django.db.models.functions.comparison.Coalesce(
                    "connection", 0, output_field=models.BigIntegerField()
                ),
                name="commerce_one_notice",
            ),
        ),
        migrations.AddConstraint(
            model_name="noticecursor",
            constraint=models.UniqueConstraint(
                models.F("provider"),
                django.db.models.functions.comparison.Coalesce(
                    "connection", 0, output_field=models.BigIntegerField()
                ),
                name="commerce_one_cursor",
            ),
        ),
        SealWorkspaces("notice"),
    ]
