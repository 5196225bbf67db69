"""A recovery in hand-written batches, on PostgreSQL, for the case that nothing goes wrong.

As in the product, a key is committed before its call, and an answer is stored before it is applied.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.workloads.bare_caller import BareCaller
from benchmarks.workloads.recovery import AT_ONCE, DELIVERING
from benchmarks.workloads.slow_service import DELIVER, LOOK_UP
from commerce.facts import keys
from commerce.models import Order

Batch = dict[int, Future[Any]]  # The calls under way, by the id of their record.

_EVENTS = """INSERT INTO sweeps_event
    (workspace_id, kind, at, actor, reason, record_type, record_id, record_ref, payload)"""

UNCERTAIN = """
SELECT p.id, json_build_object(
    'workspace', w.slug, 'order', o.ref, 'ref', p.ref, 'status', p.status,
    'amount', round(p.amount / 100.0, 2)::text, 'currency', o.currency
)
FROM commerce_payment p
JOIN commerce_order o ON o.id = p.order_id JOIN sweeps_workspace w ON w.id = p.workspace_id
WHERE p.status = 'uncertain' AND p.id > %(after)s ORDER BY p.id LIMIT %(size)s
"""

SETTLE_LOOKUPS = f"""
WITH payments AS (
    UPDATE commerce_payment p SET status = answer ->> 'status', provider_ref = answer ->> 'id',
        provider_refunded = 0, undated = true, at = %(now)s, read_at = %(now)s,
        recheck_at = %(now)s + interval '1 hour'
    FROM jsonb_each(%(answers)s::jsonb) AS found (id, answer)
    WHERE p.id = found.id::bigint AND p.status = 'uncertain'
    RETURNING p.*
), orders AS (
    UPDATE commerce_order o SET fulfill_at = %(now)s FROM payments p
    WHERE o.id = p.order_id AND o.status = 'pending' AND p.status = 'succeeded'
        AND p.amount >= o.total
), lines AS (
    UPDATE commerce_orderline l SET stale_at = %(now)s FROM payments p WHERE l.order_id = p.order_id
)
{_EVENTS}
SELECT o.workspace_id, 'payment.reported', %(now)s, 'system', '', 'commerce.order', o.id, o.ref,
    jsonb_build_object(
        'payment', p.ref, 'status', p.status, 'amount', p.amount, 'refunded', p.refunded,
        'currency', o.currency
    )
FROM payments p JOIN commerce_order o ON o.id = p.order_id
"""

PREPARE_DELIVERIES = f"""
WITH orders AS (
    UPDATE commerce_order o SET fulfillment_key = given.key, fulfillment_sent_at = %(now)s
    FROM unnest(%(ids)s::bigint[], %(keys)s::text[]) AS given (id, key) WHERE o.id = given.id
    RETURNING o.*
), lines AS (
    UPDATE commerce_orderline l SET obligation = 'ready', stale_at = NULL
    FROM orders o, commerce_stock s WHERE l.order_id = o.id AND s.id = l.stock_id
    RETURNING l.*, o.ref, s.sku
), events AS (
    {_EVENTS}
    SELECT workspace_id, 'obligation.evaluated', %(now)s, 'system', '', 'commerce.orderline', id,
        ref || ' / ' || sku, jsonb_build_object('obligation', obligation)
    FROM lines
)
INSERT INTO sweeps_operation
    (workspace_id, pass_name, record_id, step, key, was_due, refused, prepared_at, request)
SELECT o.workspace_id, '{DELIVERING}', o.id, 'deliver', o.fulfillment_key, true, false, %(now)s,
    jsonb_build_object(
        'workspace', w.slug, 'ref', o.ref, 'total', o.total, 'currency', o.currency,
        'lines', (
            SELECT jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity))
            FROM lines WHERE order_id = o.id
        )
    )
FROM orders o JOIN sweeps_workspace w ON w.id = o.workspace_id
RETURNING record_id::bigint, key, request::text
"""

_THESE_CALLS = f"""
pass_name = '{DELIVERING}' AND record_id = ANY(%(ids)s::text[]) AND finished_at IS NULL
"""
STORE_ANSWERS = f"UPDATE sweeps_operation SET answered_at = %(now)s WHERE {_THESE_CALLS}"

SETTLE_DELIVERIES = f"""
WITH calls AS (
    UPDATE sweeps_operation SET finished_at = %(now)s WHERE {_THESE_CALLS}
), orders AS (
    UPDATE commerce_order SET status = 'fulfilled', fulfilled_at = %(now)s, fulfill_at = NULL,
        fulfillment_sent_at = NULL
    WHERE id = ANY(%(ids)s::bigint[]) AND status = 'pending'
    RETURNING *
), lines AS (
    UPDATE commerce_orderline l SET obligation = 'fulfilled' FROM orders o WHERE l.order_id = o.id
    RETURNING l.id
), holds AS (
    UPDATE commerce_hold h SET status = 'confirmed'
    FROM lines l WHERE h.line_id = l.id AND h.status = 'active'
    RETURNING h.*
), movements AS (
    INSERT INTO commerce_movement
        (workspace_id, stock_id, hold_id, kind, quantity, reserved_change, note, at)
    SELECT workspace_id, stock_id, id, 'ORDER_CONFIRM', quantity, 0, 'order fulfilled', %(now)s
    FROM holds
), stock AS (
    UPDATE commerce_stock s SET on_hand = on_hand - sold, reserved = reserved - sold
    FROM (SELECT stock_id, sum(quantity) AS sold FROM holds GROUP BY 1) h WHERE s.id = h.stock_id
)
{_EVENTS}
SELECT workspace_id, 'order.fulfilled', %(now)s, 'system', '', 'commerce.order', id, ref, '{{}}'
FROM orders
"""


def recover(url: str) -> None:
    with BareCaller(url, AT_ONCE) as caller:
        _overlap(_look_up(caller), _settle_lookups)
        _overlap(_deliver(caller), _settle_deliveries)


def _overlap(batches: Iterator[Batch], settle: Callable[[dict[int, Any]], None]) -> None:
    """Queue the next batch before settling this one, so that no thread waits for the database."""
    batch = next(batches, None)
    while batch:
        following = next(batches, None)
        settle({pk: call.result() for pk, call in batch.items()})
        batch = following


def _look_up(caller: BareCaller) -> Iterator[Batch]:
    last = 0
    while payments := _execute(UNCERTAIN, after=last, size=AT_ONCE):
        yield {pk: caller.post(LOOK_UP, request) for pk, request in payments}
        last = payments[-1][0]


def _settle_lookups(answers: dict[int, Any]) -> None:
    _execute(SETTLE_LOOKUPS, answers=json.dumps(answers))


def _deliver(caller: BareCaller) -> Iterator[Batch]:
    while prepared := _prepare_deliveries():
        yield {
            pk: caller.post(DELIVER, {"order": json.loads(request)}, key)
            for pk, key, request in prepared
        }


@transaction.atomic
def _prepare_deliveries() -> list[Any]:
    ready = Order.objects.filter(fulfill_at__isnull=False, fulfillment_sent_at=None)
    locked = ready.select_related("workspace").select_for_update(skip_locked=True, of=("self",))
    orders = list(locked.order_by("fulfill_at")[:AT_ONCE])
    derived = [keys.derive(order, "deliver", order.unsent_tries) for order in orders]
    return _execute(PREPARE_DELIVERIES, ids=[order.pk for order in orders], keys=derived)


def _settle_deliveries(answers: dict[int, Any]) -> None:
    _execute(STORE_ANSWERS, ids=list(answers))
    _execute(SETTLE_DELIVERIES, ids=list(answers))


def _execute(statement: str, **values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, {"now": timezone.now(), **values})
        return list(cursor.fetchall()) if cursor.description else []
