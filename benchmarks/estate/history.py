"""What the engine has kept: runs, events, webhooks, and the notices of voided orders."""

from datetime import timedelta

from benchmarks.estate.loading import DAYS, Estate
from sweeps.declare.passes import all_passes, catalog
from sweeps.models import Event, PassResult, PassSetting, Run, Runner, Webhook

MINUTES = DAYS * 24 * 60
FULL_SIZE = 1_000_000  # It has runs for all of `DAYS`. A smaller one has pruned the older.
SWEPT = {
    "cart.abandoned": "checkout.abandon_expired_carts",
    "order.voided": "checkout.void_elapsed_orders",
    "grant.expired": "checkout.expire_grants",
}

_CHANGES = """(
    SELECT workspace_id, 'commerce.cart' AS type, id, ref,
        'cart.' || replace(status, 'open', 'opened') AS kind,
        CASE status WHEN 'abandoned' THEN expires_at ELSE created_at END AS at
    FROM commerce_cart UNION ALL
    SELECT workspace_id, 'commerce.order', id, ref, 'order.placed', created_at
    FROM commerce_order UNION ALL
    SELECT workspace_id, 'commerce.order', id, ref, 'order.' || replace(status, 'void', 'voided'),
        coalesce(voided_at, fulfilled_at)
    FROM commerce_order WHERE status IN ('void', 'fulfilled') UNION ALL
    SELECT workspace_id, 'commerce.grant', id, ref, 'grant.' || replace(status, 'active', 'issued'),
        CASE status WHEN 'expired' THEN valid_until ELSE valid_until - interval '45 days' END
    FROM commerce_grant UNION ALL
    SELECT workspace_id, 'attention.item', id, key, 'item.' || replace(status, 'open', 'raised'),
        coalesce(closed_at, raised_at)
    FROM attention_item UNION ALL
    SELECT workspace_id, 'queries.generation', id, ref, 'generation.requested', created_at
    FROM queries_generation
) changes ORDER BY at"""


def load(estate: Estate) -> None:
    swept = f"kind IN {tuple(SWEPT)}"
    estate.fill(
        Event,
        _CHANGES,
        workspace="workspace_id",
        kind="kind",
        at="at",
        actor=f"""CASE WHEN {swept} THEN 'system'
            WHEN kind = 'item.resolved' THEN 'admin-' || workspace_id ELSE 'token:shop' END""",
        run=f"CASE WHEN {swept} THEN {checkout_run('at')} END",
        record_type="type",
        record_id="id",
        record_ref="ref",
    )
    estate.fill(
        Webhook,
        """sweeps_event WHERE kind = 'order.voided' AND workspace_id % 2 = 1
            AND at > @now - interval '29 days'""",
        workspace="workspace_id",
        endpoint="workspace_id",
        event="id",
        status="'delivered'",
        send_at="at",
        tries=1,
        tried_at="at",
        answer="'200'",
    )
    _runs(estate)
    _results(estate)
    estate.fill(Runner, "(SELECT) one", name="'runner'", seen_at="@now")


def checkout_run(time: str) -> str:
    """The number of the checkout sweep's run in that minute."""
    place = [each.name for each in catalog].index("checkout")
    return _number(f"ceil(extract(epoch FROM @now - ({time}))::float / 60)::int", str(place))


def _number(minutes_ago: str, place: str) -> str:
    return f"({2 * MINUTES} - {minutes_ago}) * {len(catalog)} + {place}"


def _runs(estate: Estate) -> None:
    """Each sweep has run at its own interval."""
    kept = timedelta(days=DAYS + 1)
    PassSetting.objects.bulk_create(
        [PassSetting(name="housekeeping.prune_runs", after=kept)],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["after"],
    )
    sweeps = ", ".join(
        f"({place}, '{each.name}', {each.every // timedelta(minutes=1)})"
        for place, each in enumerate(catalog)
    )
    started = "@now - ago * interval '1 minute' - interval '2 seconds'"
    estate.fill(
        Run,
        f"""generate_series(0, {MINUTES * estate.records // FULL_SIZE}) ago,
            (VALUES {sweeps}) sweeps (place, name, every) WHERE ago % every = 0 ORDER BY 1""",
        id=_number("ago", "place"),
        sweep="name",
        trigger="'schedule'",
        actor="'system'",
        host="'runner'",
        whole=True,
        status="'ok'",
        started_at=started,
        finished_at=f"{started} + interval '1 second'",
    )


def _results(estate: Estate) -> None:
    """One for each pass of each run, with as many done as it has events."""
    kinds = {name: kind for kind, name in SWEPT.items()}
    passes = ", ".join(
        f"('{each.sweep.name}', '{each.full_name}', '{kinds.get(each.full_name, '')}')"
        for each in all_passes()
    )
    estate.execute("ANALYZE sweeps_run, sweeps_event")
    estate.fill(
        PassResult,
        f"""sweeps_run JOIN (VALUES {passes}) passes (sweep, name, kind) USING (sweep) LEFT JOIN (
            SELECT run_id AS id, kind, count(*) FROM sweeps_event WHERE run_id > 0 GROUP BY 1, 2
        ) work USING (id, kind) ORDER BY id""",
        run="id",
        pass_name="name",
        due="coalesce(count, 0)",
        done="coalesce(count, 0)",
    )
