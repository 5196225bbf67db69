import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0002_guarantees"),
    ]

    operations = [
        migrations.AlterField(
            model_name="hold",
            name="item",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="holds",
                to="commerce.cartitem",
            ),
        ),
        migrations.AlterField(
            model_name="hold",
            name="line",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="holds",
                to="commerce.orderline",
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(
                condition=models.Q(("item__isnull", False)),
                fields=["item"],
                name="commerce_hold_item",
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(
                condition=models.Q(("line__isnull", False)),
                fields=["line"],
                name="commerce_hold_line",
            ),
        ),
    ]
