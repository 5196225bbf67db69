from typing import Any, cast

from commerce import actions, services
from commerce.models import Hold, Order
from commerce.remote import talking
from commerce.services.messages import LeaseRequest, LeaseState
from sweeps import Call, Context, Later


class _Asking:
    step: str

    def prepare(self, hold: Hold, context: Context) -> Call:
        actions.leases.prepare_lease(_row(hold))
        hold.refresh_from_db()
        asked = LeaseRequest(
            supplier=hold.stock.supplier,
            sku=hold.stock.sku,
            quantity=hold.quantity,
            **talking.about(cast(Order, hold.owner)),
        )
        return Call(self.step, asked.model_dump(), key=hold.lease_key)

    def look_up(self, call: Call) -> None:
        """There is no need: asking again is harmless, and an unwanted lease gets returned."""


class Confirm(_Asking):
    step = "confirm"

    def call(self, call: Call) -> Any:
        asked, confirm = LeaseRequest.model_validate(call.request), services.supplier().confirm
        return talking.or_refusal(lambda: LeaseState.read(confirm(asked, call.key)).model_dump())

    def settle(self, hold: Hold, call: Call, answer: Any, context: Context) -> Later | None:
        if answer.get("status") == "pending":
            return Later(context.now, "The supplier has not decided yet.")
        if answer.get("status") == "confirmed":
            actions.leases.confirm_leases(_row(hold), context)
        else:
            why = answer.get("refused") or answer["reason"] or "No reason given."
            actions.leases.refuse_leases(_row(hold), why, context)
        return None


class Return(_Asking):
    step = "release"

    def call(self, call: Call) -> None:
        services.supplier().release(LeaseRequest.model_validate(call.request), call.key)

    def settle(self, hold: Hold, call: Call, answer: Any, context: Context) -> None:
        actions.leases.return_leases(_row(hold), context)


def _row(hold: Hold) -> Any:
    return Hold.objects.filter(pk=hold.pk)
