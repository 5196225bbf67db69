from django.db.models import Q
from django.http import HttpResponse

from queries.models import Generation
from sweeps.toolkit.pages import Console, list_page, page, record_pages

TABS = record_pages.status_tabs(Generation.Status) | {"abandoned": Q(abandoned=True)}


@list_page
def generation_list(console: Console) -> HttpResponse:
    listed = record_pages.listing(console, Generation.objects.defer("outcome"), TABS)
    return console.render("queries/generations.html", hint="Reference or request", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    generation = console.get_or_404(Generation.objects.all(), pk)
    in_workspace = Generation.objects.filter(workspace=generation.workspace_id)
    return console.render(
        "queries/generation.html",
        generation=generation,
        original=in_workspace.filter(ref=generation.repeats).first(),
        repeat=in_workspace.filter(repeats=generation.ref).first(),
        **record_pages.page_context(console, generation),
    )
