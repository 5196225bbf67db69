"""Send a refund or credit to Accounting, and look it up until it succeeds or fails."""

from datetime import timedelta
from typing import Any

from commerce import actions, services
from commerce.facts.reports import Report
from commerce.models import Adjustment
from commerce.remote import answers
from commerce.services.messages import RefundRequest, RefundState
from sweeps import Call, Context, GiveUp, Later
from sweeps.toolkit.errors import BadAnswer

KEYS_LAST = timedelta(hours=23)


class Finish:
    def prepare(self, adjustment: Adjustment, context: Context) -> Call | None:
        asked = answers.refund_request(adjustment).model_dump(mode="json")
        sent_at, obstacle = adjustment.sent_at, _obstacle(adjustment)
        if adjustment.provider_ref or (sent_at and (obstacle or not adjustment.key)):
            return Call("find_refund", asked, lookup=True)
        if obstacle:
            _fail(adjustment, obstacle, context)
            return None
        key = actions.adjustments.prepare_adjustment(adjustment, context)
        if not sent_at and context.now - adjustment.created_at >= KEYS_LAST:
            # Forces a lookup first: it may have been sent, and then an older backup restored.
            sent_at = context.now
        return Call("refund", asked, key=key, sent_at=sent_at)

    def is_outdated(self, adjustment: Adjustment, call: Call) -> bool:
        return bool(_obstacle(adjustment))

    def call(self, call: Call) -> Any:
        asked = RefundRequest.model_validate(call.request)
        if not call.lookup:
            refund = services.accounting(call.connection).refund
            return answers.or_refusal(
                lambda: answers.checked_refund(refund(asked, call.key), asked)
            )
        if (found := self.look_up(call)) is None and asked.provider_ref:
            raise BadAnswer(f"Accounting does not know the refund {asked.provider_ref}.")
        return found

    def look_up(self, call: Call) -> Any:
        asked = RefundRequest.model_validate(call.request)
        found = services.accounting(call.connection).find_refund(asked)
        return None if found is None else answers.checked_refund(found, asked)

    def settle(
        self, adjustment: Adjustment, call: Call, answer: Any, context: Context
    ) -> Call | Later | None:
        is_open = adjustment.status == Adjustment.Status.IN_PROGRESS
        if answer is None:
            if is_open:
                raise GiveUp(
                    "It may have been sent, and Accounting does not find it. It is not safe to "
                    "send again. Check at the provider, then record its outcome."
                )
        elif why := answer.get("refused"):
            if is_open:
                _fail(adjustment, why, context)
        else:
            answers.apply_refund(RefundState.read(answer), adjustment, call, context)
            if answer["status"] == "pending":
                until = answers.next_poll(adjustment.created_at, context)
                return Later(until, "The provider is still working on it.")
            is_overruled = adjustment.row.filter(status=Adjustment.Status.FAILED).exists()
            if answer["status"] == "succeeded" and is_overruled and not call.lookup:
                # It was reported as failed during the call. Only a new answer shows which is right.
                return Call(
                    "find_refund", call.request | {"provider_ref": answer["id"]}, lookup=True
                )
        return None


def _obstacle(adjustment: Adjustment) -> str:
    """Why it cannot be sent. Once sent, `payment.refunded` may include it, so skip the amount."""
    payment = adjustment.payment
    if adjustment.sent_at and payment.status == payment.Status.SUCCEEDED and not payment.disputed:
        return ""
    return actions.adjustments.obstacle(payment, adjustment.amount)


def _fail(adjustment: Adjustment, why: str, context: Context) -> None:
    report = Report(status=Adjustment.Status.FAILED, reason=why, at=context.now)
    actions.refunds.report_outcome(adjustment.row, report, context)
