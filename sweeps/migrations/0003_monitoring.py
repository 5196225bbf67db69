from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0002_guarantees"),
    ]

    operations = [
        migrations.CreateModel(
            name="PassTotal",
            fields=[
                ("pass_name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("done", models.PositiveBigIntegerField(default=0)),
                ("skipped", models.PositiveBigIntegerField(default=0)),
                ("waiting", models.PositiveBigIntegerField(default=0)),
                ("failed", models.PositiveBigIntegerField(default=0)),
                ("succeeded_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="cause",
            name="alerted",
            field=models.BooleanField(default=False),
        ),
    ]
