from typing import Any

from commerce import actions, services
from commerce.models import Order
from commerce.records.orders import Orders
from commerce.services.messages import NoSuchRoute
from sweeps import Call, Context, Refused, Unavailable
from sweeps.toolkit.errors import describe


class Deliver:
    def prepare(self, order: Order, context: Context) -> Call | None:
        this = Order.objects.filter(pk=order.pk)
        if order.fulfillment_sent_at is None and actions.lookups.doubt_lapsed(order, context):
            return None
        if not services.configured("fulfillment"):
            actions.fulfillment.fulfill_order(this, context)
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
        if order.fulfillment_sent_at == call.asked_at:  # Or else an earlier try may have arrived.
            actions.fulfillment.take_back_delivery(order.row)

    def settle(self, order: Order, call: Call, answer: Any, context: Context) -> None:
        actions.fulfillment.record_delivery(Order.objects.filter(pk=order.pk), context)


def hand_over(order: Order, error: Exception, context: Context) -> None:
    actions.fulfillment.fail_fulfillment(
        Order.objects.filter(pk=order.pk),
        describe(error),
        context,
        refused=isinstance(error, Refused),
    )
