from django.db import models


class PassTotal(models.Model):
    """A pass's counts since the installation began. They outlive its runs, and only ever grow."""

    OUTCOMES = ("done", "skipped", "waiting", "failed")

    pass_name = models.CharField(primary_key=True, max_length=200)
    done = models.PositiveBigIntegerField(default=0)
    skipped = models.PositiveBigIntegerField(default=0)
    waiting = models.PositiveBigIntegerField(default=0)
    failed = models.PositiveBigIntegerField(default=0)
    succeeded_at = models.DateTimeField(null=True)  # Its last whole run with no pass failure.

    def __str__(self) -> str:
        return self.pass_name


class PassBacklog(models.Model):
    """A pass's due records outside observing workspaces, as last counted for the metrics."""

    pass_name = models.CharField(primary_key=True, max_length=200)
    counted_at = models.DateTimeField()
    due = models.PositiveBigIntegerField(default=0)
    stranded = models.PositiveBigIntegerField(default=0)
    oldest_due_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.pass_name
