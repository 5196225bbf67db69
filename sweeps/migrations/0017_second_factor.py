from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0016_own_connections"),
    ]

    operations = [
        migrations.AddField(
            model_name="workspace",
            name="requires_second_factor",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
