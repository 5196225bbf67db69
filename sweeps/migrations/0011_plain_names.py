from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("sweeps", "0010_held_records")]

    operations = [
        migrations.RenameField("backoff", "deaths", "crashes"),
        migrations.RenameField("breaker", "suspects", "failing_records"),
        migrations.RenameField("endpoint", "trouble", "last_error"),
        migrations.RenameField("passresult", "crashed", "pass_failed"),
        migrations.RenameField("run", "in_hand", "in_progress"),
    ]
