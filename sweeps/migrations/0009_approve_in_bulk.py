from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0008_counting_indexes"),
    ]

    operations = [
        migrations.AlterField(
            model_name="bulkaction",
            name="verb",
            field=models.CharField(
                choices=[
                    ("retry", "Retry"),
                    ("approve", "Approve"),
                    ("resolve", "Resolve"),
                    ("snooze", "Snooze"),
                ],
                max_length=16,
            ),
        ),
    ]
