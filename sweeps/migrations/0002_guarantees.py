from django.db import migrations

from sweeps.tenancy.operations import ForbidUpdates, SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [("sweeps", "0001_initial")]

    operations = [
        SealWorkspaces(
            "attempt",
            "backoff",
            "cause",
            "event",
            "operation",
            "release",
            "runrequest",
            "sweepexception",
        ),
        ForbidUpdates("event"),
    ]
