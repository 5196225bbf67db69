from django.db import migrations

from sweeps.tenancy.operations import SealWorkspaces


class Migration(migrations.Migration):
    dependencies = [("sources", "0001_initial")]

    operations = [SealWorkspaces("finding", "scan")]
