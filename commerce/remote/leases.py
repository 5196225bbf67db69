"""Ask a supplier to confirm a lease, or to release a lease that is no longer needed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from commerce import actions, services
from commerce.models import Hold
from commerce.remote import answers
from commerce.services.messages import LeaseRequest, LeaseState
from sweeps import Call, Context, Later
from sweeps.toolkit.db import Statement, among, compiled, id_list, select
from sweeps.toolkit.passes import Answered

_TERMS = {
    "workspace": "workspace__slug",
    "order": "line__order__ref",
    "supplier": "stock__supplier",
    "sku": "stock__sku",
    "quantity": "quantity",
}


class _LeaseCall:
    step: str

    def prepare_all(self, holds: Sequence[Hold], context: Context) -> list[Call]:
        pks = [hold.pk for hold in holds]
        actions.leases.prepare_leases(id_list(Hold, pks), context)
        calls = {}
        for pk, key, *terms in _terms(pks=pks):
            asked = LeaseRequest.model_validate(dict(zip(_TERMS, terms, strict=True)))
            calls[pk] = Call(self.step, asked.model_dump(), key=key)
        return [calls[pk] for pk in pks]

    def look_up(self, call: Call) -> None:
        """No lookup is needed: repeating a call is harmless, and unwanted leases are returned."""


class Confirm(_LeaseCall):
    step = "confirm"

    def call(self, call: Call) -> Any:
        asked = LeaseRequest.model_validate(call.request)
        confirm = services.supplier(call.connection).confirm
        return answers.or_refusal(lambda: LeaseState.read(confirm(asked, call.key)).model_dump())

    def settle_all(self, batch: Sequence[Answered[Hold]], context: Context) -> list[Later | None]:
        confirmed, refused, late = [], defaultdict(list), []
        for hold, _, answer in batch:
            status = answer.get("status", "refused")
            if status == "pending":
                continue
            if hold.lease != Hold.Lease.PENDING:
                late.append((hold, status))
            elif status == "confirmed":
                confirmed.append(hold.pk)
            else:
                why = answer.get("refused") or answer["reason"] or "No reason given."
                refused[why].append(hold.pk)
        actions.leases.record_late_answers(late, context)
        if confirmed:
            actions.leases.confirm_leases(id_list(Hold, confirmed), context)
        for why, pks in refused.items():
            actions.leases.refuse_leases(id_list(Hold, pks), why, context)
        undecided = Later(context.now, "The supplier has not decided yet.")
        return [undecided if each.answer.get("status") == "pending" else None for each in batch]


class Return(_LeaseCall):
    step = "release"

    def call(self, call: Call) -> None:
        services.supplier(call.connection).release(
            LeaseRequest.model_validate(call.request), call.key
        )

    def settle_all(self, batch: Sequence[Answered[Hold]], context: Context) -> list[None]:
        actions.leases.return_leases(id_list(Hold, (each.record.pk for each in batch)), context)
        return [None] * len(batch)


@compiled
def _terms(*, pks: list[int]) -> Statement[list[Any]]:
    holds = Hold.objects.filter(among("pk", pks))
    return select(holds.values_list("pk", "lease_key", *_TERMS.values()))
