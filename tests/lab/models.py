from uuid import uuid4

from django.db import models

from sweeps.models import Workspace


class Ticket(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True)
    ref = models.CharField(max_length=200)
    state = models.CharField(max_length=20, default="open")
    due_at = models.DateTimeField(null=True)
    touched = models.IntegerField(default=0)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")

    def __str__(self):
        return self.ref


class Loan(models.Model):
    """A text key, a date for a deadline, and a workspace that it knows only by slug."""

    code = models.CharField(primary_key=True, max_length=20)
    branch = models.CharField(max_length=64)
    due_on = models.DateField()
    recalled = models.BooleanField(default=False)

    def __str__(self):
        return self.code
