from typing import Any

from django.db import models

from sweeps.models.workspaces import Scoped


def weak_link(to: str) -> "models.ForeignKey[Any, Any]":
    """A foreign key with no constraint, so the id stays after the row it points to is pruned."""
    return models.ForeignKey(
        to,
        models.DO_NOTHING,
        null=True,
        blank=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )


class Event(Scoped):
    """Who changed which record, when, in which run. The database refuses to update one."""

    kind = models.CharField(max_length=200)
    at = models.DateTimeField(db_index=True)
    actor = models.TextField()
    run = weak_link("sweeps.Run")
    record_type = models.CharField(max_length=200)
    record_id = models.TextField()
    record_ref = models.TextField()
    reason = models.TextField(blank=True)
    payload = models.JSONField(default=dict, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["record_id", "record_type"], name="sweeps_event_timeline"),
            # Read by a run's page.
            models.Index(fields=["run"], name="sweeps_event_of_run"),
            # Read by the audit log and the overview, which would otherwise scan for a quiet
            # workspace.
            models.Index(fields=["workspace", "id"], name="sweeps_event_of_workspace"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.record_ref}"
