"""Where email is set up but nothing is sent, because nobody has turned reminders on."""

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet

from attention.models import Policy
from sweeps.toolkit.models import Workspace
from sweeps.toolkit.text import few

IS_REMINDING = Exists(Policy.objects.filter(workspace=OuterRef("pk"), enabled=True))


def silent(workspaces: QuerySet[Workspace]) -> QuerySet[Workspace]:
    return workspaces.filter(~IS_REMINDING) if settings.EMAIL_IS_CONFIGURED else workspaces.none()


def explain(workspaces: QuerySet[Workspace]) -> str:
    """A sentence that names the silent ones among these workspaces. Empty if there is none."""
    if not (slugs := list(silent(workspaces).values_list("slug", flat=True))):
        return ""
    return (
        f"Reminders are off in {few(slugs)}, so no email is sent there. "
        "An admin can turn them on in the workspace's Settings."
    )
