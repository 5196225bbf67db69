from django.http import HttpResponse

from sweeps import stranded
from sweeps.views.console import Console, page
from sweeps.views.forms import FilterForm

PAGE = 50


@page
def stranded_list(console: Console) -> HttpResponse:
    chosen = FilterForm(console.request.GET).chosen()
    number = chosen.get("page", 1)
    start = (number - 1) * PAGE
    sections = []
    for backlog in console.backlogs:
        pass_, context = backlog.pass_, backlog.context
        if backlog.stranded and chosen.get("name") in (None, pass_.full_name):
            records = stranded.listed(pass_, context, console.access, chosen.get("q", ""))
            if rows := stranded.explain(pass_, context, records[start : start + PAGE + 1]):
                sections.append((backlog, rows[:PAGE], len(rows) > PAGE))
    return console.render(
        "sweeps/stranded.html",
        chosen=chosen,
        sections=sections,
        next_page=number + 1,
        broken=[backlog for backlog in console.backlogs if backlog.error],
    )
