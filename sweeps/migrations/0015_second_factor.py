from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0014_owners_and_old_secrets"),
    ]

    operations = [
        migrations.AddField(
            model_name="workspace",
            name="requires_second_factor",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
