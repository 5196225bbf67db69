"""The list of grants, and one grant's page."""

from django.http import HttpResponse

from commerce.models import Grant, Order
from commerce.views import origins
from commerce.views.wording import Standing, Wording
from sweeps.toolkit.pages import Console, list_page, page, record_pages

TABS = record_pages.status_tabs(Grant.Status)


@list_page
def grant_list(console: Console) -> HttpResponse:
    listed = record_pages.listing(console, Grant.objects.all(), TABS)
    return console.render("commerce/grants.html", hint="Reference or holder", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    grant = console.get_or_404(Grant.objects.all(), pk)
    return console.render(
        "commerce/grant.html",
        grant=grant,
        order=origins.named_by(grant, "grant.issued", Order),
        standing=_standing(grant, Wording.of(console, grant.workspace)),
        **record_pages.page_context(console, grant),
    )


def _standing(grant: Grant, wording: Wording) -> Standing:
    """Access ends at `valid_until`, whether or not a pass has marked the grant as expired."""
    if grant.revoked_at:
        when = wording.on(grant.revoked_at)
        ended = f"Access ended {when}, because the order's money went back."
        return Standing(ended, "If the order is paid again, the days that were left come back.")
    if grant.valid_until and grant.valid_until <= wording.now:
        return Standing(f"Access ended {wording.on(grant.valid_until)}.", "Our staff can renew it.")
    if grant.status == Grant.Status.EXPIRED:
        return Standing("Access has ended.")
    if grant.valid_until is None:
        return Standing("Access is active, and has no end.")
    return Standing("Access is active.", f"It ends {wording.on(grant.valid_until)}.")
