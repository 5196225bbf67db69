"""Hold the payments that a batch of reports names, so that a report costs no statement.

The payments are read at once, and their changes are written at once. Call `save` before anything
else reads or writes them in the database, and `read` after anything else has changed them.
"""

from collections import defaultdict
from collections.abc import Iterable

from django.db import IntegrityError, transaction

from commerce.models import Order, Payment
from sweeps.toolkit.db import Statement, among, compiled, insert_all, select, update_all
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import save_new

_FIELDS = [field.attname for field in Payment._meta.concrete_fields]


class KnownPayments:
    """Some payments of one workspace. To change one, pass a changed copy to `replace`."""

    def __init__(
        self, workspace_id: int, refs: Iterable[str] = (), provider_refs: Iterable[str] = ()
    ) -> None:
        self._workspace_id = workspace_id
        self._by_ref: dict[str, Payment] = {}
        self._refs_by_provider_ref: defaultdict[str, set[str]] = defaultdict(set)
        self._unsaved: dict[str, Payment] = {}
        self._changed_fields: set[str] = set()
        self.read(refs, provider_refs)

    def read(self, refs: Iterable[str] = (), provider_refs: Iterable[str] = ()) -> None:
        named, ids = list(refs), list(filter(None, provider_refs))
        found = _with_refs(workspace_id=self._workspace_id, refs=named) if named else []
        if ids:
            found += _with_provider_refs(ids=ids, but=[each.pk for each in found])
        for payment in found:
            if payment.workspace_id == self._workspace_id:
                self._index(payment)

    def find(self, order: Order, ref: str, provider_ref: str) -> Payment | None:
        """Find the payment by `ref`, or by `provider_ref` if the shop uses another ref for it."""
        named = self._by_ref.get(ref)
        if named and named.order_id != order.pk:
            raise Problem(f"Payment {named.ref!r} belongs to order {named.order.ref!r}.")
        if named and named.status != Payment.Status.DUPLICATE:
            return named
        same = (each for each in self.counted_as(provider_ref) if each.order_id == order.pk)
        return next(same, named)

    def counted_as(self, provider_ref: str) -> list[Payment]:
        """The payments that count for this provider id, oldest first. Duplicates do not count."""
        named = (self._by_ref[ref] for ref in self._refs_by_provider_ref.get(provider_ref, ()))
        counted = (
            each
            for each in named
            if provider_ref in (each.provider_ref, each.provider_id)
            and each.status != Payment.Status.DUPLICATE
        )
        return sorted(counted, key=lambda each: each.pk or float("inf"))

    def is_unsaved(self, payment: Payment) -> bool:
        return payment.ref in self._unsaved

    def replace(self, payment: Payment) -> None:
        """Take a new payment, or the changed copy of a known one, for `save` to write."""
        if payment.pk:
            old, new = vars(self._by_ref[payment.ref]), vars(payment)
            self._changed_fields.update(name for name in _FIELDS if old[name] != new[name])
        self._unsaved[payment.ref] = payment
        self._index(payment)

    def save(self) -> None:
        payments = self._unsaved.values()
        if self._changed_fields:
            update_all([each for each in payments if each.pk], sorted(self._changed_fields))
        if new := [each for each in payments if not each.pk]:
            _insert(new)
        self._unsaved, self._changed_fields = {}, set()

    def _index(self, payment: Payment) -> None:
        self._by_ref[payment.ref] = payment
        for name in filter(None, (payment.provider_ref, payment.provider_id)):
            self._refs_by_provider_ref[name].add(payment.ref)


def _insert(payments: list[Payment]) -> None:
    try:
        with transaction.atomic():
            insert_all(payments)
    except IntegrityError:
        # Another transaction took a name meanwhile. Saving one by one shows which name.
        for payment in payments:
            save_new(payment)


@compiled
def _with_refs(*, workspace_id: int, refs: list[str]) -> Statement[list[Payment]]:
    return select(Payment.objects.filter(among("ref", refs), workspace=workspace_id))


@compiled
def _with_provider_refs(*, ids: list[str], but: list[int]) -> Statement[list[Payment]]:
    # With a condition on the workspace, SQLite would read every payment of that workspace.
    named = among("provider_ref", ids) | among("provider_id", ids)
    return select(Payment.objects.filter(named, ~among("pk", but)))
