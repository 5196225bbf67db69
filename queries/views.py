from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from queries.models import Generation
from sweeps.toolkit.pages import Console, buttons, list_page, page, record_pages

TABS = {status: Q(status=status) for status in Generation.Status.values}
TABS["abandoned"] = Q(abandoned=True)


@list_page
def generation_list(console: Console) -> HttpResponse:
    listed = record_pages.listing(console, Generation.objects.defer("outcome"), TABS)
    return console.render("queries/generations.html", hint="Reference or request", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    queryset = console.access.visible(Generation.objects.filter(pk=pk))
    generation = get_object_or_404(queryset)
    in_workspace = Generation.objects.filter(workspace=generation.workspace_id)
    return console.render(
        "queries/generation.html",
        generation=generation,
        original=in_workspace.filter(ref=generation.repeats).first(),
        repeat=in_workspace.filter(repeats=generation.ref).first(),
        buttons=buttons(console, generation),
        **record_pages.history(console, queryset),
    )
