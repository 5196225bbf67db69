from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("commerce", "0004_money"),
    ]

    operations = [
        migrations.CreateModel(
            name="NoticeCursor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provider", models.CharField(max_length=50, unique=True)),
                ("finished_at", models.DateTimeField()),
                ("read_until", models.DateTimeField()),
                ("round_started_at", models.DateTimeField(blank=True, null=True)),
                ("last_event_id", models.CharField(blank=True, max_length=255)),
            ],
            options={
                "verbose_name": "provider event list",
            },
        ),
    ]
