"""One workspace's paid orders, newest first, and the provider's export of them."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils import timezone

from benchmarks.frame.seeding import Sql, after, fill, fill_workspaces
from commerce.actions.reconciling import reconcile
from commerce.facts.exports import ProviderPayment
from commerce.models import Adjustment, Order, Payment
from sweeps import Context
from sweeps.models import Workspace

END = datetime(2026, 6, 1, tzinfo=UTC)
SECONDS_APART = 130  # About 20,000 payments a month.
ONE_IN = 100  # Of so many payments, one is of each kind that the export gets wrong.


def seed(count: int) -> None:
    """Every twentieth payment has a refund, and every thousandth a lost dispute."""
    at = after(END, f"-{SECONDS_APART} * (i + 1)")
    home: dict[str, Any] = {"workspace": fill_workspaces(1), "ref": Sql("'ref-' || i")}
    fill(Order, count, **home, status="fulfilled", currency="USD", total=4000, created_at=at)
    fill(
        Payment,
        count,
        **home,
        order=Sql("i + 1"),
        provider_ref=Sql("'pi_' || i"),
        status="succeeded",
        amount=4000,
        at=at,
        refunded=Sql("CASE WHEN i % 20 = 0 THEN 1000 ELSE 0 END"),
        dispute=Sql("CASE WHEN i % 1000 = 7 THEN 'lost' ELSE '' END"),
        charged_back=Sql("CASE WHEN i % 1000 = 7 THEN 4000 ELSE 0 END"),
    )
    made_at, its = after(END, f"-{SECONDS_APART} * (20 * i + 1)"), Sql("20 * i + 1")
    made = {"status": "succeeded", "amount": 1000, "refunded_before": 0, "created_at": made_at}
    fill(Adjustment, count // 20, **home, **made, order=its, payment=its, ended_at=made_at)


def export(count: int, *, all_wrong: bool) -> Iterator[ProviderPayment]:
    """A wrong id makes the row only theirs, and the payment only ours."""
    for n in range(count):
        yield ProviderPayment.model_validate(
            {
                "id": f"ch_{n}",
                "payment_id": f"pi_{n}" if n % ONE_IN != 1 else f"pi_unknown_{n}",
                "created_at": END - timedelta(seconds=SECONDS_APART * (n + 1)),
                "status": "succeeded",
                "currency": "usd",
                "amount": "41.00" if all_wrong or n % ONE_IN == 2 else "40.00",
                "refunded": "10.00" if n % 20 == 0 else "0.00",
            }
        )


def expected(count: int, *, all_wrong: bool) -> Counter[str]:
    few = count // ONE_IN
    differing = count - few if all_wrong else few
    return Counter(
        matched=count - few - differing, differing=differing, only_theirs=few, only_ours=few
    )


def compare(count: int, *, all_wrong: bool) -> None:
    rows = export(count, all_wrong=all_wrong)
    reconcile(rows, Workspace.objects.get(), Context(timezone.now()))
