from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0006_deaths_and_pace"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="backoff",
            index=models.Index(
                condition=models.Q(("waiting_since__isnull", False)),
                fields=["pass_name", "waiting_since"],
                name="sweeps_backoff_postponed",
            ),
        ),
        migrations.AddIndex(
            model_name="cause",
            index=models.Index(fields=["workspace"], name="sweeps_cause_of_workspace"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["workspace", "id"], name="sweeps_event_of_workspace"),
        ),
        migrations.AddIndex(
            model_name="passresult",
            index=models.Index(
                condition=models.Q(("done__gt", 0)),
                fields=["pass_name", "run"],
                name="sweeps_result_worked",
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True)),
                fields=["cause", "currency", "stake", "workspace"],
                name="sweeps_exception_of_cause",
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(fields=["opened_at"], name="sweeps_exception_opened"),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True), ("severity", "info")),
                fields=["opened_at"],
                name="sweeps_exception_notice",
            ),
        ),
        migrations.AddIndex(
            model_name="sweepexception",
            index=models.Index(
                condition=models.Q(("owner", ""), _negated=True),
                fields=["owner"],
                name="sweeps_exception_owned",
            ),
        ),
    ]
