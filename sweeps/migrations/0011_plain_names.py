from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("sweeps", "0010_held_records")]

    operations = [
        migrations.RenameField("breaker", "suspects", "failing_records"),
        migrations.RenameField("endpoint", "trouble", "last_error"),
    ]
