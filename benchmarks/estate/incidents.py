"""Exceptions, with the records, attempts, back-offs and attention items that go with them."""

from attention.facts.causes import KEY_PREFIX
from attention.models import Audience, Item, Key, Kind
from benchmarks.estate.history import checkout_run
from benchmarks.estate.loading import LARGE, Estate
from commerce.models import Order, Payment
from sweeps import Context
from sweeps.declare.passes import pass_named
from sweeps.engine import brake
from sweeps.models import Attempt, Backoff, BulkAction, BulkItem, Cause, PassSetting, SweepException

OPEN = 10  # Percent: one exception for every ten records.
BRAKED = "checkout.void_elapsed_orders"
BRAKE_FLOOR = 10  # Low enough to hold the smallest estate's orders.

# The columns that `_open` reads.
_FOUND = "(home, pass, type, key, ref, at, stake, currency, message)"
_FINGERPRINT = "encode(sha256(concat_ws(E'\\n', {}, pass, {}, {})::bytea), 'hex')"


def load_notices(estate: Estate) -> None:
    """Each voided order's notice, which housekeeping closed after a week."""
    message = "The order was voided, because it was not paid by its deadline."
    _open(
        estate,
        Order.LAPSED,
        "info",
        f"""SELECT workspace_id, '', 'commerce.order', id, ref, voided_at, total, currency,
            '{message}' FROM commerce_order WHERE status = 'void'""",
        closed_at="CASE WHEN at <= @now - interval '7 days' THEN at + interval '7 days' END",
    )


def load(estate: Estate) -> None:
    """Bring the open exceptions to a tenth of the records. Most are parked, and so still due."""
    _park(estate, "cart", "abandoned", "open", "expires_at", "abandon_expired_carts", 4)
    _park(estate, "grant", "expired", "active", "valid_until", "expire_grants", 2)
    _owe_refunds(estate)
    _brake(estate)
    _dispute(estate, estate.share(OPEN) - SweepException.objects.open().count())
    _attempts(estate)
    _items(estate)
    _bulk_retry(estate)


def _open(
    estate: Estate, kind: str, severity: str, found: str, error: str = "", closed_at: str = "NULL"
) -> None:
    fingerprint = _FINGERPRINT.format(f"'{kind}'", f"'{error}'", "message")
    estate.execute(
        f"""CREATE TEMPORARY TABLE found AS
        SELECT *, {fingerprint} AS print, ({closed_at})::timestamptz AS closed
        FROM ({found}) f {_FOUND}"""
    )
    common = {
        "workspace": "home",
        "kind": f"'{kind}'",
        "severity": f"'{severity}'",
        "pass_name": "pass",
    }
    estate.fill(
        Cause,
        "found GROUP BY home, pass, print, message",
        **common,
        fingerprint="print",
        error_type=f"'{error}'",
        pattern="message",
        open_count="count(*) - count(closed)",
        total="count(*)",
        first_seen_at="min(at)",
        last_seen_at="max(at)",
        since="min(at)",
    )
    estate.execute("ANALYZE found, sweeps_cause")
    estate.fill(
        SweepException,
        "found JOIN sweeps_cause ON workspace_id = home AND fingerprint = print ORDER BY at",
        **common,
        record_type="type",
        record_id="key",
        record_ref="ref",
        cause="id",
        message="message",
        stake="stake",
        currency="currency",
        opened_at="at",
        last_seen_at="at",
        closed_at="closed",
        closed_by="CASE WHEN closed IS NULL THEN '' ELSE 'system' END",
    )
    estate.execute("DROP TABLE found")


def _park(
    estate: Estate, noun: str, done: str, due: str, time: str, pass_: str, percent: int
) -> None:
    """Take back the newest repairs of a pass, as if each had failed, in one of two ways."""
    estate.execute(
        f"""WITH failed AS (
            UPDATE commerce_{noun} SET status = '{due}' WHERE id IN (
                SELECT id FROM commerce_{noun} WHERE status = '{done}'
                ORDER BY id DESC LIMIT {estate.share(percent)}
            ) RETURNING id
        ) DELETE FROM sweeps_event USING failed
        WHERE kind = '{noun}.{done}' AND record_id = failed.id::text"""
    )
    _open(
        estate,
        SweepException.RECORD_FAILED,
        "error",
        f"""SELECT workspace_id, 'checkout.{pass_}', 'commerce.{noun}', id, ref, {time},
            NULL::bigint, '', CASE WHEN id % 11 = 0 THEN 'The {noun} has no owner.'
            ELSE 'A trigger refused the change to the {noun}.' END
        FROM commerce_{noun} WHERE status = '{due}' AND {time} <= @now""",
        error="IntegrityError",
    )


def _owe_refunds(estate: Estate) -> None:
    late = f"commerce_order WHERE status = 'void' ORDER BY id DESC LIMIT {estate.share(2)}"
    estate.fill(
        Payment,
        late,
        workspace="workspace_id",
        order="id",
        ref="'late-' || id",
        status="'succeeded'",
        amount="total",
        at="voided_at",
    )
    _open(
        estate,
        "refund_due",
        "error",
        f"""SELECT workspace_id, '', 'commerce.order', id, ref, voided_at, total, currency,
            'The buyer is owed a refund: a payment succeeded, and the order is void.'
        FROM {late}""",
    )


def _brake(estate: Estate) -> None:
    """All of the large workspace's unpaid orders fell due in the last few minutes."""
    PassSetting.objects.update_or_create(name=BRAKED, defaults={"brake_floor": BRAKE_FLOOR})
    unpaid = f"workspace_id = {LARGE} AND status IN ('initiated', 'pending')"
    estate.execute(
        f"UPDATE commerce_order SET pay_by = @now - id % 59 * interval '1 second' WHERE {unpaid}"
    )
    held = Order.objects.filter(workspace=LARGE, status__in=Order.UNDER_WAY).count()
    decision = brake.Decision(BRAKE_FLOOR, {LARGE: held})
    brake.announce(pass_named(BRAKED), decision, LARGE, Context(estate.now))


def _dispute(estate: Estate, count: int) -> None:
    estate.execute(
        f"""UPDATE commerce_payment SET dispute = 'open'
        WHERE id IN (SELECT id FROM commerce_payment WHERE id % 3 = 0 AND provider_ref <> ''
            ORDER BY id DESC LIMIT {count})"""
    )
    _open(
        estate,
        "payment_disputed",
        "error",
        """SELECT p.workspace_id, '', 'commerce.payment', p.id, p.ref, at, amount, currency,
            'The buyer disputes this payment. Answer the dispute at the provider.'
        FROM commerce_payment p JOIN commerce_order o ON o.id = order_id WHERE dispute = 'open'""",
    )


def _attempts(estate: Estate) -> None:
    """Five each, of which housekeeping has left only the last once they are a month old."""
    failed, at = "kind = 'record_failed'", "opened_at + (2 ^ try - 1) * interval '1 minute'"
    estate.fill(
        Backoff,
        f"sweeps_sweepexception WHERE {failed}",
        workspace="workspace_id",
        pass_name="pass_name",
        record_id="record_id",
        failures=5,
        why="message",
    )
    estate.fill(
        Attempt,
        f"""sweeps_sweepexception, generate_series(0, 4) try
            WHERE {failed} AND (try = 4 OR {at} > @now - interval '30 days') ORDER BY id, try""",
        workspace="workspace_id",
        exception="id",
        run=checkout_run(at),
        at=at,
        actor="'system'",
        error="'IntegrityError: ' || message",
        traceback="'Traceback (most recent call last): ' || message",
    )


def _items(estate: Estate) -> None:
    """One for each cause that needs a person."""
    estate.fill(Kind, "sweeps_workspace", workspace="id", name="'sweep_error'", severity="'error'")
    estate.fill(
        Item,
        """sweeps_cause cause JOIN attention_kind kind USING (workspace_id, severity)""",
        workspace="workspace_id",
        key=f"'{KEY_PREFIX}' || left(fingerprint, 16)",
        kind="kind.id",
        title="pattern",
        raised_at="since",
        due_at="since",
        rank=22,
    )
    raised = f"attention_item WHERE starts_with(key, '{KEY_PREFIX}')"
    common = {"workspace": "workspace_id", "item": "id"}
    estate.fill(Key, raised, **common, key="key", generation=1, touched_at="raised_at")
    estate.fill(Audience, raised, **common, target="'role:admin'")


def _bulk_retry(estate: Estate) -> None:
    """Somebody has tried all of the large workspace's parked records again, in vain."""
    parked = SweepException.objects.filter(workspace=LARGE, kind=SweepException.RECORD_FAILED)
    action = BulkAction.objects.create(
        verb=BulkAction.Verb.RETRY,
        workspace_ids=[LARGE],
        total=parked.count(),
        actor=f"admin-{LARGE}",
        created_at=estate.now,
        started_at=estate.now,
    )
    estate.fill(
        BulkItem,
        f"sweeps_sweepexception WHERE workspace_id = {LARGE} AND kind = 'record_failed'",
        **{name: name for name in ("pass_name", "record_type", "record_id", "record_ref")},
        workspace=LARGE,
        action=action.pk,
        sweep="'checkout'",
        exception="id",
        outcome="'failing'",
        detail="message",
        tried_at="@now",
    )
