from typing import Any

from commerce import actions, services
from commerce.models import Adjustment
from commerce.remote import talking
from commerce.services.messages import BadAnswer, RefundRequest, RefundState
from sweeps import Call, Context, Later


class Finish:
    def prepare(self, adjustment: Adjustment, context: Context) -> Call:
        asked = RefundRequest(
            ref=adjustment.ref,
            provider_ref=adjustment.provider_ref,
            kind=adjustment.kind,
            payment=talking.payment_request(adjustment.payment),
            **talking.about(adjustment.order),
            **talking.priced(adjustment.order, adjustment.amount),
        ).model_dump(mode="json")
        if adjustment.provider_ref:
            return Call("find_refund", asked, lookup=True)
        this = Adjustment.objects.filter(pk=adjustment.pk)
        key = actions.adjustments.prepare_adjustment(this, context)
        return Call("refund", asked, key=key, sent_at=adjustment.sent_at)

    def call(self, call: Call) -> Any:
        asked = RefundRequest.model_validate(call.request)
        if not call.lookup:
            refund = services.accounting().refund
            return talking.or_refusal(lambda: _checked(refund(asked, call.key), asked))
        if found := self.look_up(call):
            return found
        raise BadAnswer(f"Accounting does not know the refund {asked.provider_ref}.")

    def look_up(self, call: Call) -> Any:
        asked = RefundRequest.model_validate(call.request)
        found = services.accounting().find_refund(asked)
        return None if found is None else _checked(found, asked)

    def settle(
        self, adjustment: Adjustment, call: Call, answer: Any, context: Context
    ) -> Later | None:
        this = Adjustment.objects.filter(pk=adjustment.pk)
        if why := answer.get("refused"):
            actions.adjustments.fail_adjustments(this, why, context)
            return None
        state = RefundState.read(answer)
        this.update(provider_ref=state.id)
        if state.status == "pending":
            until = talking.next_poll(adjustment.created_at, context)
            return Later(until, "The provider is still working on it.")
        if state.status == "failed":
            actions.adjustments.fail_adjustments(this, state.reason or "No reason given.", context)
        else:
            actions.adjustments.complete_adjustments(this, context)
        return None


def _checked(answer: Any, asked: RefundRequest) -> dict[str, Any]:
    return RefundState.read(answer).matching(asked).model_dump(mode="json")
