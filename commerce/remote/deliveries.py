"""Send an order to the fulfillment service, or fulfill it directly if none is configured."""

from collections.abc import Sequence

from commerce import actions, services
from commerce.models import Order
from commerce.records import order_batches
from commerce.services.messages import NoSuchRoute
from sweeps import Call, Context, GiveUp, Refused, Unavailable
from sweeps.toolkit.actions import routing
from sweeps.toolkit.db import id_list
from sweeps.toolkit.errors import describe
from sweeps.toolkit.passes import Answered


class Deliver:
    def prepare_all(self, orders: Sequence[Order], context: Context) -> list[Call | None]:
        unsent = id_list(Order, (each.pk for each in orders if each.fulfillment_sent_at is None))
        held_back = actions.lookups.put_expired_authorizations_in_doubt(unsent, context)
        going = [order for order in orders if order.pk not in held_back]
        if not _has_warehouse(orders[0].workspace_id, context):
            actions.fulfillment.fulfill_orders(id_list(Order, (each.pk for each in going)), context)
            return [None] * len(orders)
        sent = actions.fulfillment.prepare_deliveries(going, context)
        calls = {
            old.pk: Call(
                "deliver", record, key=new.fulfillment_key, sent_at=old.fulfillment_sent_at
            )
            for old, new, record in zip(going, sent, order_batches.exported(sent), strict=True)
        }
        return [calls.get(order.pk) for order in orders]

    def call(self, call: Call) -> None:
        if call.connection and call.connection.credentials is None:
            raise GiveUp(f"It was sent to {call.connection}, whose credentials are erased.")
        if not (call.connection or services.has_default("fulfillment")):
            raise GiveUp(
                "It was sent to the default fulfillment service, which is no longer set. Set "
                "FULFILLMENT_URL again, or have the workspace's connection take over its records."
            )
        try:
            services.fulfillment(call.connection).deliver(call.request, call.key)
        except NoSuchRoute as error:
            if call.repeat:
                raise Unavailable(str(error)) from None
            raise

    def take_back(self, order: Order, call: Call) -> None:
        if order.fulfillment_sent_at == call.asked_at:  # Else an earlier call may have arrived.
            actions.fulfillment.mark_unsent(order.row)

    def settle_all(self, batch: Sequence[Answered[Order]], context: Context) -> list[None]:
        actions.fulfillment.accept_deliveries([each.record for each in batch], context)
        return [None] * len(batch)


def _has_warehouse(workspace_id: int, context: Context) -> bool:
    """An order that began with the default is not fulfilled unsent because that default is gone."""
    if context.connection or services.has_default("fulfillment"):
        return True
    return routing.current(services.FULFILLMENT, workspace_id) is not None


def give_up_delivery(order: Order, error: Exception, context: Context) -> None:
    refused = isinstance(error, Refused)
    actions.fulfillment.fail_fulfillment(order.row, describe(error), context, refused=refused)
