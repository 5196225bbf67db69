"""The setup checklist of a new installation. Progress is derived from the data, never stored."""

from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from attention.models import Policy
from commerce.services import ACCOUNTING
from sweeps.models import Endpoint, Event, Invitation, Membership, Token, Workspace
from sweeps.monitoring import config
from sweeps.scheduling.settings import CurrentSettings
from sweeps.tenancy.access import Access


@dataclass(frozen=True)
class Step:
    title: str
    advice: str
    url: str
    done: bool
    optional: bool = False


@dataclass
class Checklist:
    request: HttpRequest

    @cached_property
    def is_needed(self) -> bool:
        """Shown to superusers until some live workspace has records."""
        return Access.of(self.request).is_superuser and not _with_records(observing=False).exists()

    @cached_property
    def steps(self) -> list[Step]:
        first = _with_records().first() or Workspace.objects.order_by("pk").first()

        def page(name: str) -> str:
            return reverse(f"setup:{name}", args=[first.slug]) if first else ""

        index = reverse("setup:index")
        return [
            Step(
                "Create a workspace",
                "One for each shop. It starts by observing, so sweeps change nothing.",
                f"{index}#new-workspace",
                first is not None,
            ),
            Step(
                "Issue a token",
                "Your storefront and workers send it with each request to the API.",
                page("tokens"),
                Token.objects.filter(revoked_at=None).exists(),
                optional=True,
            ),
            Step(
                "Bring in your records",
                "Upload Shopify's exports or your own files, or use the API or import_records.",
                reverse("uploads:import", args=[first.slug]) if first else "",
                _with_records().exists(),
            ),
            Step(
                "Configure Accounting and alerts",
                "Without them, no payment is looked up and nobody is told. Test each in Settings.",
                f"{index}#services",
                CurrentSettings().is_configured(ACCOUNTING) and bool(config.alert_urls()),
                optional=True,
            ),
            Step(
                "Add a webhook endpoint",
                "So that your shop hears when a cart is abandoned or an order is voided.",
                page("endpoints"),
                Endpoint.objects.exists(),
                optional=True,
            ),
            Step(
                "Invite your team",
                "Each person gets a link that works once.",
                page("members"),
                Membership.objects.exists() or Invitation.objects.exists(),
                optional=True,
            ),
            Step(
                "Turn on reminders",
                "They email your team about what needs a person. They also need EMAIL_URL.",
                page("workspace") and f"{page('workspace')}#reminders",
                settings.EMAIL_IS_CONFIGURED and Policy.objects.filter(enabled=True).exists(),
                optional=True,
            ),
            Step(
                "Go live",
                "Preview what the sweeps would do, then turn them on.",
                page("go_live"),
                _with_records(observing=False).exists(),
            ),
        ]


def _with_records(**where: bool) -> QuerySet[Workspace]:
    events = Event.objects.filter(workspace=OuterRef("pk"))
    has_records = Exists(events.exclude(record_type__startswith="sweeps."))
    return Workspace.objects.filter(has_records, **where).order_by("pk")


def context_processor(request: HttpRequest) -> dict[str, Checklist]:
    """A context processor, because the overview is in `sweeps`, which cannot import this app."""
    return {"checklist": Checklist(request)}
