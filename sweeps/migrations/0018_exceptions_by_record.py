from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0017_second_factor"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="sweepexception",
            name="sweeps_exception_of_pass",
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True)),
                fields=["pass_name", "kind", "record_id"],
                name="sweeps_exception_of_pass",
            ),
        ),
    ]
