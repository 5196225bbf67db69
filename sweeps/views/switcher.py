"""The workspace switcher."""

from urllib.parse import urlsplit

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect

from sweeps.problems import Problem
from sweeps.text.escaping import escaped
from sweeps.views.kit.console import WORKSPACE_KEY, Console
from sweeps.views.kit.pages import came_from, click


@click
def switch(console: Console) -> HttpResponse:
    """Keep the page's other filters, but drop its paging cursor, which was for another list."""
    slug = escaped(console.request.POST.get("workspace", "").strip())
    if slug and not console.access.workspaces().filter(slug=slug).exists():
        raise Problem(f"You have no workspace with the slug {slug[:64]!r}.")
    console.request.session[WORKSPACE_KEY] = slug
    back = urlsplit(came_from(console.request))
    query = QueryDict(back.query, mutable=True)
    for name in ("workspace", "before", "after"):
        query.pop(name, None)
    return redirect(back._replace(query=query.urlencode()).geturl())
