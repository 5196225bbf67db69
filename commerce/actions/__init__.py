"""The functions that change commerce's records. Passes, buttons and the API all call these.

An action runs in its caller's transaction and writes its events there. Most take a queryset, lock
its rows, and skip those that are no longer in a state that the action applies to. Locks are always
taken in the same order: the cart or order, its children, then stock by id.
"""

from commerce.actions import amendments as amendments
from commerce.actions import approvals as approvals
from commerce.actions import carts as carts
from commerce.actions import checkout as checkout
from commerce.actions import flags as flags
from commerce.actions import orders as orders
from commerce.actions import request_keys as request_keys
from commerce.actions.goods import access as access
from commerce.actions.goods import deliveries as deliveries
from commerce.actions.goods import fulfillment as fulfillment
from commerce.actions.goods import grants as grants
from commerce.actions.goods import holds as holds
from commerce.actions.goods import leases as leases
from commerce.actions.goods import obligations as obligations
from commerce.actions.goods import restocking as restocking
from commerce.actions.goods import stock as stock
from commerce.actions.money import adjustments as adjustments
from commerce.actions.money import billing as billing
from commerce.actions.money import books as books
from commerce.actions.money import debts as debts
from commerce.actions.money import duplicates as duplicates
from commerce.actions.money import lookups as lookups
from commerce.actions.money import notices as notices
from commerce.actions.money import payments as payments
from commerce.actions.money import refund_totals as refund_totals
from commerce.actions.money import refunds as refunds
