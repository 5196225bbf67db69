from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Max
from django.http import HttpResponse

from sweeps.health import State
from sweeps.models import Event
from sweeps.stranded import MOST_COUNTED
from sweeps.text import counted
from sweeps.views.console import Console, page


@dataclass(frozen=True)
class Verdict:
    tone: str
    sentence: str


@page
def overview(console: Console) -> HttpResponse:
    pressing = console.exceptions().pressing(console.now).values("cause")
    worst = pressing.annotate(count=Count("*"), last=Max("pk")).order_by("-count", "-last")
    counts = dict(worst.values_list("last", "count")[:6])
    latest = console.exceptions().select_related("workspace").in_bulk(counts)
    swept = console.access.visible(Event.objects.filter(run__isnull=False))
    return console.render(
        "sweeps/overview.html",
        verdict=_verdict(console),
        causes=[(latest[pk], count) for pk, count in counts.items()],
        due=sum(backlog.due or 0 for backlog in console.backlogs),
        changed=swept.filter(at__gte=console.now - timedelta(days=1))[:MOST_COUNTED].count(),
        events=swept.select_related("workspace").order_by("-pk")[:10],
        workspaces=console.access.workspaces(),
        observing=console.access.workspaces().filter(observing=True)[:10],
    )


def _verdict(console: Console) -> Verdict:
    def sweeps(*states: State) -> str:
        return ", ".join(each.sweep.name for each in console.health if each.state in states)

    if console.silent:
        return Verdict("bad", f"Not running on schedule: {', '.join(console.silent)}.")
    if names := sweeps(State.FAILING):
        return Verdict("bad", f"A pass is failing in {names}.")
    if console.pressing:
        needs = "needs" if console.pressing == 1 else "need"
        return Verdict("warn", f"{counted(console.pressing, 'exception')} {needs} a look.")
    if console.stranded:
        return Verdict("warn", f"{counted(console.stranded, 'record')} stranded.")
    for type_, _, count in console.inboxes:
        if count:
            return Verdict("warn", f"{counted(count, type_.noun)} waiting for you.")
    if names := sweeps(State.PAUSED):
        return Verdict("idle", f"Nothing needs a look. Paused: {names}.")
    return Verdict("good", "Sweeps are on time, and nothing needs a look.")
