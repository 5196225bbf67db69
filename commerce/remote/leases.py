"""Ask a supplier to confirm a lease, or to release a lease that is no longer needed."""

from typing import Any

from commerce import actions, services
from commerce.models import Hold
from commerce.remote import answers
from commerce.services.messages import LeaseRequest, LeaseState
from sweeps import Call, Context, Later
from sweeps.toolkit.db import Statement, compiled, select

_TERMS = {
    "workspace": "workspace__slug",
    "order": "line__order__ref",
    "supplier": "stock__supplier",
    "sku": "stock__sku",
    "quantity": "quantity",
}


class _LeaseCall:
    step: str

    def prepare(self, hold: Hold, context: Context) -> Call:
        actions.leases.prepare_lease(hold)
        [(key, *terms)] = _terms(pk=hold.pk)
        asked = LeaseRequest.model_validate(dict(zip(_TERMS, terms, strict=True)))
        return Call(self.step, asked.model_dump(), key=key)

    def look_up(self, call: Call) -> None:
        """No lookup is needed: repeating a call is harmless, and unwanted leases are returned."""


class Confirm(_LeaseCall):
    step = "confirm"

    def call(self, call: Call) -> Any:
        asked, confirm = LeaseRequest.model_validate(call.request), services.supplier().confirm
        return answers.or_refusal(lambda: LeaseState.read(confirm(asked, call.key)).model_dump())

    def settle(self, hold: Hold, call: Call, answer: Any, context: Context) -> Later | None:
        if answer.get("status") == "pending":
            return Later(context.now, "The supplier has not decided yet.")
        if answer.get("status") == "confirmed":
            actions.leases.confirm_leases(hold.row, context)
        else:
            why = answer.get("refused") or answer["reason"] or "No reason given."
            actions.leases.refuse_leases(hold.row, why, context)
        return None


class Return(_LeaseCall):
    step = "release"

    def call(self, call: Call) -> None:
        services.supplier().release(LeaseRequest.model_validate(call.request), call.key)

    def settle(self, hold: Hold, call: Call, answer: Any, context: Context) -> None:
        actions.leases.return_leases(hold.row, context)


@compiled
def _terms(*, pk: int) -> Statement[list[Any]]:
    return select(Hold.objects.filter(pk=pk).values_list("lease_key", *_TERMS.values()))
