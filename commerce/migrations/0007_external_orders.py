from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0006_month_end"),
    ]

    operations = [
        migrations.AddField(
            model_name="order",
            name="external",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="order",
            name="unstocked_lines",
            field=models.JSONField(blank=True, default=list),
        ),
    ]
