from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from commerce.models import Grant, Order
from commerce.views import origins
from commerce.views.wording import Standing, Voice
from sweeps.toolkit.pages import Console, buttons, list_page, page, record_pages

TABS = {status: Q(status=status) for status in Grant.Status.values}


@list_page
def grant_list(console: Console) -> HttpResponse:
    listed = record_pages.listing(console, Grant.objects.all(), TABS)
    return console.render("commerce/grants.html", hint="Reference or holder", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    this = console.access.visible(Grant.objects.filter(pk=pk))
    grant = get_object_or_404(this)
    return console.render(
        "commerce/grant.html",
        grant=grant,
        order=origins.named_by(grant, "grant.issued", Order),
        standing=_standing(grant, Voice.of(console, grant.workspace)),
        buttons=buttons(console, grant),
        **record_pages.history(console, this),
    )


def _standing(grant: Grant, voice: Voice) -> Standing:
    """Access ends at its own time, whether or not a pass has marked the grant as expired."""
    if grant.revoked_at:
        ended = f"Access ended {voice.on(grant.revoked_at)}, because the order's money went back."
        return Standing(ended, "If the order is paid again, the days that were left come back.")
    if grant.valid_until and grant.valid_until <= voice.now:
        return Standing(f"Access ended {voice.on(grant.valid_until)}.", "Our staff can renew it.")
    if grant.status == Grant.Status.EXPIRED:
        return Standing("Access has ended.")
    if grant.valid_until is None:
        return Standing("Access is active, and has no end.")
    return Standing("Access is active.", f"It ends {voice.on(grant.valid_until)}.")
