"""The report on a provider's export, and the page of one difference."""

from typing import Any

from django.http import HttpResponse

from commerce.facts import findings, our_side
from commerce.facts.exports import ProviderPayment
from commerce.models import Difference, Payment, Reconciliation
from commerce.models.reconciliations import LISTED, Outcome
from sweeps.toolkit.pages import Console, csv_download, newest_first, page, record_pages


@page
def report(console: Console, pk: int) -> HttpResponse:
    report = console.get_or_404(Reconciliation.objects.select_related("workspace"), pk)
    show = console.filters.get("show") if console.filters.get("show") in LISTED else None
    shown = report.findings.filter(outcome=show) if show else report.findings.all()
    totals = [(each, report.totals[each]) for each in Outcome]
    return console.render(
        "commerce/reconciliation.html",
        report=report,
        matched=report.totals[Outcome.MATCHED],
        listed=[(each, total) for each, total in totals if each in LISTED],
        counted=[
            (each, total) for each, total in totals[1:] if each not in LISTED and total["count"]
        ],
        show=show,
        findings=newest_first(
            findings.with_names(shown.select_related("difference")), console.before
        ),
    )


@page
def export(console: Console, pk: int) -> Any:
    report = console.get_or_404(Reconciliation.objects.all(), pk)
    rows = (line.values() for line in findings.lines(report))
    return csv_download(f"reconciliation-{pk}.csv", findings.COLUMNS, rows)


@page
def difference(console: Console, pk: int) -> HttpResponse:
    difference = console.get_or_404(Difference.objects.select_related("workspace"), pk)
    payment = Payment.objects.filter(pk=difference.payment_id or 0)
    return console.render(
        "commerce/difference.html",
        difference=difference,
        theirs=ProviderPayment.model_validate(difference.theirs) if difference.theirs else None,
        ours=next(iter(our_side.read(payment)), None),
        payment=payment.select_related("order").first(),
        **record_pages.page_context(console, difference),
    )
