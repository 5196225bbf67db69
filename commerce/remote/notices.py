"""Match a provider's notice to a payment or an invoice, asking the provider for its other ids."""

from typing import Any

from commerce import actions, services
from commerce.models import Notice
from commerce.services.messages import Trace
from sweeps import Call, Context


class Match:
    def prepare(self, notice: Notice, context: Context) -> Call | None:
        if actions.notices.match_notice(notice, context):
            return None
        # Look up again before opening an exception: the money may have been refunded meanwhile.
        needs_trace = notice.aliases is None or actions.notices.is_to_be_reported(notice, context)
        # Only Stripe's adapter has `trace`, and the adapter may have changed since the notice.
        if needs_trace and hasattr(services.accounting(context.connection), "trace"):
            return Call("trace", notice.provider_ref, lookup=True)
        actions.notices.leave_unmatched(notice, context)
        return None

    def call(self, call: Call) -> Any:
        return Trace.read(
            services.adapter("accounting", call.connection).trace(call.request)
        ).model_dump()

    def settle(self, notice: Notice, call: Call, answer: Any, context: Context) -> None:
        actions.notices.save_aliases(notice, answer["aliases"])
        if actions.notices.match_notice(notice, context):
            return
        if answer["holds_money"]:
            actions.notices.leave_unmatched(notice, context)
        else:
            actions.notices.end_unmatched(notice, context)
