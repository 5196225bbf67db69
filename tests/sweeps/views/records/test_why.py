from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from commerce.models import Cart, Order, Payment
from sweeps.declare.passes import all_passes
from sweeps.models import Runner, Schedule, Workspace
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import why
from tests.support import tables
from tests.support.console import answer
from tests.support.product import load, run, tune
from tests.support.records.commerce import (
    adjustment,
    cart,
    grant,
    item,
    minutes,
    order,
    payment,
    stock,
)

AROUND_NOW = st.sampled_from([-2000, -61, -31, -11, -6, -3, -1, 1, 6, 61])
TIMES = AROUND_NOW.map(minutes)
PAYMENTS = st.fixed_dictionaries(
    {
        "status": st.sampled_from(Payment.Status.values),
        "amount": st.sampled_from(["10.00", "40.00"]),
        "at": TIMES,
        "check_at": st.none() | TIMES,
    }
)
ORDERS = st.fixed_dictionaries(
    {
        "status": st.sampled_from(Order.Status.values),
        "terms": st.sampled_from(Order.Terms.values),
        "deposit": st.sampled_from([None, "10.00"]),
        "created_at": TIMES,
        "pay_by": st.none() | TIMES,
        "fulfill_at": st.none() | TIMES,
        "billed": st.booleans(),
        "lines": st.lists(st.sampled_from([item(), item("LEASED")]), max_size=2),
        "payments": st.lists(PAYMENTS, max_size=2),
    }
)


@pytest.mark.slow
def test_the_explanation_agrees_with_the_candidate_query():
    seen = set()

    @seed(0)
    @settings(max_examples=8, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(ORDERS, min_size=15, max_size=15),
        st.lists(AROUND_NOW, min_size=3, max_size=3),
        AROUND_NOW,
    )
    def agree(orders, expiries, ahead):
        tables.empty()
        for number, each in enumerate(orders):
            each["payments"] = [
                paid | {"ref": f"p{number}-{n}"} for n, paid in enumerate(each["payments"])
            ]
        load(
            stock(on_hand=99),
            stock("LEASED", 99, supplier="Kiln"),
            *(order(f"o{number}", **each) for number, each in enumerate(orders)),
            *(make(f"r{n}", at) for n, at in enumerate(expiries) for make in (cart, grant)),
            order("refunding", payments=[payment()], adjustments=[adjustment()]),
        )
        tune("checkout.void_elapsed_orders", after=timedelta(minutes=max(ahead, 0) // 2))
        now, current = timezone.now() + timedelta(minutes=ahead), CurrentSettings()
        for model in {
            each.due.model for each in all_passes() if each.due.model._meta.app_label == "commerce"
        }:
            readings = why.readings(model.objects.all(), now)
            for pass_ in {each.pass_ for each in readings}:
                context = current.context(pass_, now)
                due = dict(pass_.record_type.keys_and_refs(pass_.due.records(context)))
                assert pass_.due.may_match(context) or not due
                theirs = [each for each in readings if each.pass_ is pass_]
                assert sorted(each.ref for each in theirs if each.is_due) == sorted(due.values())
                seen.update((pass_.name, each.is_due, each.error) for each in theirs)

    agree()
    telling = {name for name, is_due, _ in seen if is_due and (name, False, "") in seen}
    assert (len(telling) >= 14, {error for *_, error in seen}) == (True, {""}), telling


def test_an_order_that_no_sweep_has_touched_is_explained_with_its_dates(sign_in):
    load(order(due=90.5, lines=[], payments=[payment(amount="15.00")]))
    viewer, pending = sign_in("viewer"), Order.objects.get()
    Runner("here", seen_at=timezone.now()).save()
    deadline = f"{pending.pay_by:%b %-d, %Y at %H:%M} UTC (in 90 minutes)"
    assert answer(viewer, pending) == (
        f"$25.00 is due by {deadline}. We will send the order once it is paid in full. "
        f"We will void the order on {deadline}, unless it is paid first."
    )
    page = viewer.get(pending.get_absolute_url())
    assert f"{pending.pay_by:%Y-%m-%d %H:%M:%S} UTC, <time" in page.text
    failed = {
        each.reading.pass_.name: each.reading.conditions for each in page.context["why"].others
    }
    assert failed["fulfill_stuck_orders"]["It is paid in full, or pending on account"] is False


def test_what_keeps_a_due_record_waiting_is_named(sign_in):
    viewer = sign_in("viewer")
    load(order("unknown", lines=[], payments=[payment("uncertain")]), order("late", lines=[]))
    unknown, late = Order.objects.order_by("pk")
    assert answer(viewer, unknown) == (
        "A payment of $40.00 is not confirmed yet. The buyer should not make the payment again. We "
        "are due to ask the payment provider about the payment of $40.00 now, but our staff have "
        "to look at it first. For staff: Accounting is not configured, and no runner is up. If it "
        "turns out that the money has not come in, we are due to void the order, but automatic "
        "processing has stopped. For staff: no runner is up."
    )
    assert answer(viewer, late).endswith(
        "but automatic processing has stopped. For staff: no runner is up."
    )
    tune("checkout.void_elapsed_orders", brake_floor=0), run()
    Schedule.objects.create(sweep="checkout", enabled=False, pause_reason="Audit", paused_by="ops")
    Workspace.objects.update(observing=True)
    assert answer(viewer, late).endswith(
        "For staff: the checkout sweep is paused by ops (“Audit”), and its workspace is "
        "observing, and the brake holds it, because abnormally many records are due."
    )


def test_a_parked_record_says_so(parked, sign_in):
    assert "For staff: it is parked after 1 failure (Stock 'MUG'" in answer(
        sign_in("viewer"), Cart.objects.get()
    )


def test_a_pause_with_an_end_is_foreseen_to_end(sign_in):
    load(order(lines=[])), Runner("here", seen_at=timezone.now()).save()
    end = timezone.now() + timedelta(hours=3, minutes=1)
    Schedule.objects.create(sweep="checkout", enabled=False, paused_until=end)
    viewer, preview = sign_in("viewer"), "/sweeps/checkout/preview/"
    assert "in 3 hours" in answer(viewer, Order.objects.get())
    later = {"at": f"{end + timedelta(hours=1):%Y-%m-%dT%H:%M}"}
    pages = viewer.get(preview), viewer.get(preview, later)
    assert [("Void elapsed" in each.text, "would wait" in each.text) for each in pages] == [
        (True, True),
        (True, False),
    ]


def test_a_next_try_is_promised_only_if_something_runs_that_sweep(sign_in):
    load(order(due=90.5, lines=[]))
    viewer, url = sign_in("viewer"), Order.objects.get().get_absolute_url()
    call_command("sweep", "housekeeping")
    assert "Next try: once a runner is up" in viewer.get(url).text
    call_command("sweep", "checkout")
    assert "Next try: <time" in viewer.get(url).text
