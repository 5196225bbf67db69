"""Send an order to the fulfillment service, or fulfill it directly if none is configured."""

from typing import Any

from commerce import actions, services
from commerce.models import Order
from commerce.records.orders import Orders
from commerce.services.messages import NoSuchRoute
from sweeps import Call, Context, Refused, Unavailable
from sweeps.toolkit.errors import describe


class Deliver:
    def prepare(self, order: Order, context: Context) -> Call | None:
        if (
            order.fulfillment_sent_at is None
            and actions.lookups.put_expired_authorizations_in_doubt(order, context)
        ):
            return None
        if not services.configured("fulfillment"):
            actions.fulfillment.fulfill_order(order.row, context)
            return None
        key = actions.fulfillment.prepare_delivery(order, context)
        orders = Orders()
        record = orders.exported(orders.rows().get(pk=order.pk), order.workspace.slug)
        return Call("deliver", record, key=key, sent_at=order.fulfillment_sent_at)

    def call(self, call: Call) -> None:
        try:
            services.fulfillment().deliver(call.request, call.key)
        except NoSuchRoute as error:
            if call.repeat:
                raise Unavailable(str(error)) from None
            raise

    def take_back(self, order: Order, call: Call) -> None:
        if order.fulfillment_sent_at == call.asked_at:  # Else an earlier call may have arrived.
            actions.fulfillment.mark_unsent(order.row)

    def settle(self, order: Order, call: Call, answer: Any, context: Context) -> None:
        actions.fulfillment.record_delivery(order.row, context)


def give_up_delivery(order: Order, error: Exception, context: Context) -> None:
    refused = isinstance(error, Refused)
    actions.fulfillment.fail_fulfillment(order.row, describe(error), context, refused=refused)
