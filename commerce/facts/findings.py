"""A report as data, for a CSV file or for JSON. Amounts are decimal strings in major units."""

from collections.abc import Iterator
from typing import Any

from django.db.models import F, QuerySet

from commerce.models import Finding, Reconciliation
from sweeps.toolkit.db import scope
from sweeps.toolkit.text import money

PAGE = 1000
COLUMNS = (
    "outcome",
    "provider_ref",
    "order",
    "payment",
    "at",
    "amount",
    "currency",
    "why",
    "resolved",
)


def summary(report: Reconciliation) -> dict[str, Any]:
    return {
        "workspace": report.workspace.slug,
        **{name: getattr(report, name).isoformat() for name in ("since", "until", "as_of")},
        **{
            outcome: {
                "count": total["count"],
                "amounts": {code: _major(n, code) for code, n in sorted(total["amounts"].items())},
            }
            for outcome, total in report.totals.items()
        },
        **{name: getattr(report, name) for name in ("opened", "closed", "resolved")},
    }


def with_names(findings: QuerySet[Finding]) -> QuerySet[Any]:
    named: QuerySet[Any] = findings.annotate(
        payment_ref=F("payment__ref"),
        order_id=F("payment__order"),
        order_ref=F("payment__order__ref"),
    )
    return named


def lines(report: Reconciliation) -> Iterator[dict[str, Any]]:
    """Every finding, with the `COLUMNS`. Only a page of them is in memory at a time."""
    findings, last = with_names(report.findings.order_by("pk")), 0
    while True:
        with scope.for_request([report.workspace_id]):
            page = list(findings.filter(pk__gt=last)[:PAGE])
        if not page:
            return
        for each in page:
            names = (each.outcome, each.provider_ref, each.order_ref, each.payment_ref)
            stake = (_major(each.stake, each.currency), each.currency)
            values = (*names, each.at.isoformat(), *stake, each.why, each.resolved)
            yield dict(zip(COLUMNS, values, strict=True))
        last = page[-1].pk


def _major(amount: int, currency: str) -> str:
    return f"{money.to_major(amount, currency):f}"
