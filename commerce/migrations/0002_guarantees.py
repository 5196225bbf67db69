from django.db import migrations

from sweeps.tenancy.operations import ForbidUpdates, SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [("commerce", "0001_initial")]

    operations = [
        SealWorkspaces(
            "adjustment",
            "bill",
            "cart",
            "cartitem",
            "grant",
            "hold",
            "movement",
            "order",
            "orderline",
            "payment",
            "requestkey",
            "stock",
            "voucher",
        ),
        ForbidUpdates("movement"),
    ]
