from django.db import migrations

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [("attention", "0001_initial")]

    operations = [
        SealWorkspaces(
            "audience",
            "holder",
            "item",
            "key",
            "kind",
            "mailbox",
            "policy",
            "reminder",
            "responsibility",
            "snooze",
        )
    ]
