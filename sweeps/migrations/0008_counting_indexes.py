from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0007_reading_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="passresult",
            name="sweeps_result_worked",
        ),
        migrations.AddIndex(
            model_name="passresult",
            index=models.Index(
                condition=models.Q(("done__gt", 0)),
                fields=["pass_name", "run", "done", "released"],
                name="sweeps_result_worked",
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(
                    ("closed_at__isnull", True), models.Q(("severity", "info"), _negated=True)
                ),
                fields=["workspace", "snoozed_until"],
                name="sweeps_exception_pressing",
            ),
        ),
    ]
