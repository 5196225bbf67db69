from typing import Any

from commerce import actions, services
from commerce.models import Notice
from commerce.services.messages import Trace
from sweeps import Call, Context


class Match:
    def prepare(self, notice: Notice, context: Context) -> Call | None:
        if actions.notices.match_notice(notice, context):
            return None
        # Before a person is told, look again: the money may have been refunded meanwhile.
        needs_trace = notice.aliases is None or actions.notices.is_to_be_reported(notice, context)
        # Only Stripe's adapter can trace one, and another may have replaced it since.
        if needs_trace and hasattr(services.adapter("accounting"), "trace"):
            return Call("trace", notice.provider_ref, lookup=True)
        actions.notices.leave_unmatched(notice, context)
        return None

    def call(self, call: Call) -> Any:
        return Trace.read(services.adapter("accounting").trace(call.request)).model_dump()

    def settle(self, notice: Notice, call: Call, answer: Any, context: Context) -> None:
        notice.aliases = answer["aliases"]
        notice.save(update_fields=["aliases"])
        if actions.notices.match_notice(notice, context):
            return
        if answer["holds_money"]:
            actions.notices.leave_unmatched(notice, context)
        else:
            actions.notices.end_unmatched(notice, context)
