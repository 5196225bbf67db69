from typing import Any

from commerce import actions, services
from commerce.models import Order
from commerce.records.orders import Orders
from commerce.services.messages import TurnedAway
from sweeps import Call, Context, Refused, Unavailable
from sweeps.errors import describe


class Deliver:
    def prepare(self, order: Order, context: Context) -> Call | None:
        this = Order.objects.filter(pk=order.pk)
        if not services.configured("fulfillment"):
            actions.fulfillment.fulfill_order(this, context)
            return None
        key = actions.fulfillment.prepare_delivery(this, context)
        orders = Orders()
        record = orders.exported(orders.rows().get(pk=order.pk), order.workspace.slug)
        return Call("deliver", record, key=key, sent_at=order.fulfillment_sent_at)

    def call(self, call: Call) -> None:
        try:
            services.fulfillment().deliver(call.request, call.key)
        except TurnedAway as error:
            if call.repeat:
                raise Unavailable(str(error)) from None
            raise

    def settle(self, order: Order, call: Call, answer: Any, context: Context) -> None:
        actions.fulfillment.record_delivery(Order.objects.filter(pk=order.pk), context)


def hand_over(order: Order, error: Exception, context: Context) -> None:
    actions.fulfillment.fail_fulfillment(
        Order.objects.filter(pk=order.pk),
        describe(error),
        context,
        refused=isinstance(error, Refused),
    )
