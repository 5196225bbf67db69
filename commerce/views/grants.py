from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from commerce.models import Grant
from sweeps.views import records
from sweeps.views.console import Console
from sweeps.views.pages import list_page, page

TABS = {status: Q(status=status) for status in Grant.Status.values}


@list_page
def grant_list(console: Console) -> HttpResponse:
    listed = records.listing(console, Grant.objects.all(), TABS)
    return console.render("commerce/grants.html", hint="Reference or holder", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    this = console.access.visible(Grant.objects.filter(pk=pk))
    grant = get_object_or_404(this)
    return console.render(
        "commerce/grant.html",
        grant=grant,
        buttons=records.buttons(console, grant),
        **records.history(console, this),
    )
