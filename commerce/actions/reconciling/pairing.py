"""Pair a batch of a provider's rows with our payments, by any id that both know."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from commerce.facts import our_side
from commerce.facts.connections import at_accounts_of
from commerce.facts.exports import IDS, ProviderPayment
from commerce.facts.our_side import COUNTED, Ours
from sweeps.toolkit.db import among, scope


class Pair(NamedTuple):
    """At least one side is there."""

    ours: Ours | None
    theirs: ProviderPayment | None

    @property
    def keys(self) -> list[str]:
        """The `Difference.key` of this pair, followed by any that it replaces."""
        ours = [f"payment {self.ours.pk}"] if self.ours else []
        return [*ours, f"row {self.theirs.key}"] if self.theirs else ours

    @property
    def provider_ref(self) -> str:
        return self.theirs.key if self.theirs else self.ours.provider_ref if self.ours else ""


def pair_up(
    rows: Sequence[ProviderPayment], workspace_id: int, claim: Callable[[int], bool]
) -> list[Pair]:
    """Give each row the first payment that has one of its ids, and that `claim` allows.

    A payment with no `provider_ref` is known by its `ref`.
    """
    ids = {each for row in rows for each in row.ids}
    with_id = {each for payments in our_side.with_ids(ids) for each in our_side.read(payments)}
    refs = ids | {row.ref for row in rows}
    with_ref = COUNTED.filter(among("ref", refs), workspace=workspace_id, provider_ref="")
    by_id, by_ref = defaultdict(list), {each.ref: each for each in our_side.read(with_ref)}
    for payment in sorted(with_id, key=attrgetter("pk")):
        if payment.workspace_id == workspace_id:
            for name in {payment.provider_ref, payment.provider_id}:
                by_id[name].append(payment)

    pairs = []
    for row in rows:
        named = [payment for name in row.ids for payment in by_id.get(name, ())]
        named += [by_ref[name] for name in (row.ref, *row.ids) if name in by_ref]
        ours = next((each for each in named if _may_be(each, row) and claim(each.pk)), None)
        pairs.append(Pair(ours, _without_ids_of(named, row) if named and not ours else row))
    return pairs


def ids_elsewhere(rows: Iterable[ProviderPayment], workspace_id: int) -> set[str]:
    """Those of the rows' own ids that another workspace's payment has. Nothing else of it is read.

    Workspaces can share an account at the provider, whose export then has the payments of all.
    """
    if not (ids := {each for row in rows for each in row.ids}):
        return set()
    with scope.all_workspaces():
        shared = at_accounts_of(workspace_id)
        found = [
            row
            for payments in our_side.with_ids(ids)
            for row in payments.filter(shared).values_list("workspace", *our_side.ID_COLUMNS)
        ]
    return ids & {name for home, *names in found if home != workspace_id for name in names}


def _may_be(payment: Ours, row: ProviderPayment) -> bool:
    """An invoice can have several payments. A lookup's answer says which of them is ours."""
    is_known_exactly = payment.provider_id and row.payment_id and payment.provider_ref != row.id
    return not is_known_exactly or payment.provider_id in row.ids


def _without_ids_of(payments: Sequence[Ours], row: ProviderPayment) -> ProviderPayment:
    """Other rows stand for these payments, so `compare_again` must not find them by this row."""
    taken = {name for each in payments for name in (each.ref, each.provider_ref, each.provider_id)}
    shared = [name for name in (*IDS[1:], "ref") if getattr(row, name) in taken]
    return row.model_copy(update={"id": row.key} | dict.fromkeys(shared, ""))
