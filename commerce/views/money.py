"""The Money page, and the rows behind each of its figures."""

from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponse
from django.urls import reverse

from commerce.facts import ledger
from commerce.facts.figures import Figure, Row
from commerce.models import Reconciliation
from commerce.views.money_filter import MoneyFilter, as_text
from sweeps.toolkit.models import Workspace
from sweeps.toolkit.pages import Console, csv_download, list_page, newest_first
from sweeps.toolkit.text import money

PAGE = 50
REPORTS = 5
COLUMNS = ("day", "at", "amount", "currency", "order", "ref", "provider_ref", "note")


@list_page
def overview(console: Console) -> HttpResponse:
    if (workspace := _workspace(console)) is None:
        return console.render("commerce/money_workspaces.html")
    form = MoneyFilter(console.request.GET, workspace, console.now)
    totals = {name: each.totals(workspace.pk, form.period) for name, each in ledger.FIGURES.items()}
    currencies = form.currencies(*totals.values())
    currency = next(iter(currencies), "")
    shown = {name: by_currency[currency] for name, by_currency in totals.items()}
    taken, refunded, disputed = (shown[name] for name in ("taken", "refunded", "disputed"))
    days = [
        (day, taken.by_day[day], refunded.by_day[day], disputed.by_day[day])
        for day in form.period.days
    ]
    reports = Reconciliation.objects.filter(workspace=workspace)
    return console.render(
        "commerce/money.html",
        **_page_context(workspace, form, currencies),
        sums=[(each, shown[each.name]) for each in ledger.FLOWS[:3]],
        kept=taken.amount - refunded.amount - disputed.amount,
        flows=[(each, shown[each.name]) for each in ledger.FLOWS[3:]],
        balances=[(each, shown[each.name]) for each in ledger.BALANCES],
        came_in=[(day, [("Taken", "good", came)]) for day, came, _, _ in days],
        went_back=[
            (day, [("Refunded", "busy", back), ("Disputed", "bad", held)])
            for day, _, back, held in days
        ],
        active_days=[each for each in days if any(each[1:])],
        reports=newest_first(reports, console.before, REPORTS),
    )


@list_page
def rows(console: Console, name: str) -> HttpResponse:
    figure = _figure(name)
    if (workspace := _workspace(console)) is None:
        return console.render("commerce/money_workspaces.html")
    form = MoneyFilter(console.request.GET, workspace, console.now)
    totals = figure.totals(workspace.pk, form.period)
    currencies = form.currencies(totals)
    currency = next(iter(currencies), "")
    found = figure.page(workspace.pk, form.period, currency, form.place, PAGE + 1)
    return console.render(
        "commerce/money_rows.html",
        **_page_context(workspace, form, currencies),
        figure=figure,
        total=totals[currency],
        rows=[(row, _link(figure, row)) for row in found[:PAGE]],
        later=as_text(found[PAGE - 1].place) if len(found) > PAGE else None,
    )


@list_page
def export(console: Console, name: str) -> Any:
    figure, workspace = _figure(name), _workspace(console)
    form = workspace and MoneyFilter(console.request.GET, workspace, console.now)
    if not (workspace and form) or form.errors or not (currency := form.chosen().get("currency")):
        why = "Choose a workspace, a currency and a valid period on the Money page."
        return HttpResponse(why, "text/plain", status=400)
    period = form.period

    def cells(row: Row) -> list[object]:
        at, amount = row.place.at.astimezone(period.zone), money.to_major(row.amount, currency)
        names = (row.order, row.ref, row.provider_ref)
        return [at.date(), at.isoformat(), amount, currency, *names, row.note]

    when = f"{period.first}-to-{period.last}" if figure.is_flow else form.today
    listed = map(cells, figure.every_row(workspace.pk, period, currency))
    return csv_download(f"{workspace.slug}-{name}-{currency}-{when}.csv", COLUMNS, listed)


def _workspace(console: Console) -> Workspace | None:
    """Each workspace has its own days, so the page shows one: the chosen one, or the only one."""
    return console.workspace or (console.choices[0] if len(console.choices) == 1 else None)


def _figure(name: str) -> Figure:
    if name not in ledger.FIGURES:
        raise Http404
    return ledger.FIGURES[name]


def _link(figure: Figure, row: Row) -> str:
    return reverse(figure.parts[row.place.part].columns.page, args=[row.page_id])


def _page_context(workspace: Workspace, form: MoneyFilter, currencies: list[str]) -> dict[str, Any]:
    currency, period = next(iter(currencies), ""), form.period
    days = {"since": period.first, "until": period.last}
    return {
        "workspace": workspace,
        "form": form,
        "period": period,
        "currency": currency,
        "currencies": sorted(currencies),
        # Links name everything, so that they show the same rows tomorrow and to other people.
        "link_query": urlencode({"workspace": workspace.slug, "currency": currency, **days}),
    }
