"""A page that has gone stale does no more than it showed, and no page promises too much."""

import re

import pytest
from django.urls import reverse
from django.utils import timezone

from attention import targets
from commerce.models import Adjustment, Order
from sweeps.models import Runner, Schedule, Workspace
from tests.support.console import answer
from tests.support.forms import Form, opened
from tests.support.product import act, load, run, run_all, run_the_rest, serve, told, tune
from tests.support.records import attention
from tests.support.records.commerce import adjustment, minutes, order, payment
from tests.support.records.tickets import open_exceptions

pytestmark = pytest.mark.sqlite


def runner_is_up():
    Runner("here", seen_at=timezone.now()).save()


def form_at(client, page, action):
    """The form on the page that posts to this address."""
    form = Form(client, client.get(page), "csrfmiddlewaretoken")
    form.url, form.values = action, next(values for url, values in form.forms if url == action)
    return form


def refund_form(client):
    one = Order.objects.get()
    prefix = f"order-{one.pk}-refund"
    form = opened(client, one.get_absolute_url(), f"{prefix}-amount")
    return form, form.values[f"{prefix}-amount"][0], {f"{prefix}-how": "refund"}


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"payments": [payment(amount="55.00")]},
        lambda: {"payments": [payment()], "adjustments": [adjustment("15.00")]},
    ],
    ids=["overpaid", "failed"],
)
def test_a_refund_that_is_under_way_is_not_offered_again(sign_in, sandbox, given):
    operator = sign_in("operator")
    load(order(status="fulfilled", lines=[], **given()))
    for each in Adjustment.objects.all():
        act(operator, each, "Record the outcome", status="failed")
    offered = []
    for _ in range(2):
        form, amount, how = refund_form(operator)
        offered.append(amount)
        form.save(action="Refund", note="Owed", **how)
    sent = list(Adjustment.objects.filter(status="in_progress").values_list("amount", flat=True))
    assert (offered, sent) == (["15.00", ""], [1500])


def test_a_stale_resume_does_not_end_somebody_elses_newer_pause(sign_in):
    ann, bob = sign_in(), sign_in()
    told(ann, "/sweeps/checkout/pause/", {"note": "A deploy"})
    stale = form_at(ann, "/sweeps/", "/sweeps/checkout/resume/")
    told(bob, "/sweeps/checkout/resume/", {})
    told(bob, "/sweeps/checkout/pause/", {"note": "It voids paid orders"})
    stale.save()
    assert not Schedule.objects.get(pk="checkout").enabled


def test_a_stale_assign_does_not_take_it_from_its_new_owner(sign_in, parked):
    ann, bob, page = sign_in("operator"), sign_in("operator"), parked.get_absolute_url()
    stale = form_at(ann, page, f"{page}assign/")
    form_at(bob, page, f"{page}assign/").save()
    stale.save()
    parked.refresh_from_db()
    assert parked.owner == bob.user.username


def test_go_live_does_no_more_than_its_preview_showed(sign_in):
    admin = sign_in("admin")
    Workspace.objects.update(observing=True)
    load(order("seen", lines=[]))
    url = reverse("setup:go_live", args=["acme"])
    page = admin.get(url)
    assert [each.count for each in page.context["previews"]] == [1]
    stale = Form(admin, page, "csrfmiddlewaretoken")
    load(*(order(f"unseen{n}", lines=[], total="900") for n in range(50)))
    admin.post(url, stale.forms[-1][1]), run()
    assert voided() == 0
    admin.post(url, Form(admin, admin.get(url), "counts").values), run()
    assert voided() == 51


@pytest.fixture
def brake():
    tune("checkout.void_elapsed_orders", brake_floor=10)
    load(*(order(f"o{n}", lines=[]) for n in range(250)))
    run()
    return open_exceptions(kind="brake_held")[0].get_absolute_url()


def voided():
    return Order.objects.filter(status="void").count()


def test_a_stale_release_does_not_override_keep_it_stopped(sign_in, brake):
    ann, bob = sign_in("operator"), sign_in("operator")
    stale = opened(ann, brake, "shown")
    told(bob, f"{brake}keep-stopped/", {"note": "These were all paid. Do not release."})
    stale.save(count=250, note="Looks fine"), serve()
    assert voided() == 0


def test_a_trial_form_that_is_sent_twice_releases_once(sign_in, brake):
    form = form_at(sign_in("operator"), brake, f"{brake}release/")
    form.save(note="A trial"), form.save(note="A trial"), serve()
    assert voided() == 100


def test_another_tenants_brake_is_not_this_operators_state(sign_in, brake):
    run_all(), run_the_rest(), runner_is_up()
    page = sign_in("operator", workspace="bolt").get("/")
    assert (page.context["verdicts"][0][0].tone, "Braked" in page.text) == ("good", False)


def test_a_paused_pass_is_not_healthy_with_nothing_to_look_at(sign_in):
    for name in ("void_elapsed_orders", "recover_uncertain_payments"):
        tune(f"checkout.{name}", mode="paused")
    run_all(), run_the_rest(), runner_is_up()
    assert "some passes are paused: void elapsed orders" in sign_in().get("/").text


@pytest.mark.parametrize("typed", ["Studio 54 Ltd", "54 mugs missing from order 2045"])
def test_search_does_not_open_a_number_that_is_only_part_of_the_text(sign_in, typed):
    load(order("54", lines=[], customer="Somebody else"), order("2045", lines=[]))
    response = sign_in("viewer").get("/search/", {"q": typed, "go": "1"})
    assert response.status_code == 200


def test_retry_fulfillment_is_refused_once_the_amounts_have_changed(sign_in, sandbox):
    operator = sign_in("operator")
    load(order(status="needs_attention", terms="on_account", lines=[]))
    one = Order.objects.get()
    page = operator.get(one.get_absolute_url())
    prefix = f"order-{one.pk}-retry-fulfillment"
    seen = re.search(f'name="{prefix}-seen" value="(\\w+)"', page.text)
    assert "amended" in act(operator, one, "Amend", total="900.00", quantity=1)
    said = act(operator, one, "Retry fulfillment", seen=seen[1])
    assert "has changed" in said


def test_a_confirmed_order_on_account_does_not_wait_for_the_shop(sign_in):
    refunded = payment(amount="10.00", refunded="10.00")
    load(order(status="pending", terms="on_account", due=60, lines=[], payments=[refunded]))
    assert "once the shop confirms it" not in answer(sign_in("viewer"), Order.objects.get())


def test_a_fulfilled_order_does_not_ask_for_a_payment_that_is_pending(sign_in, sandbox):
    load(order(status="fulfilled", lines=[], payments=[payment("pending")]))
    words = answer(sign_in("viewer"), Order.objects.get())
    assert ("left to pay" in words, "should not make the payment again" in words) == (False, True)


def test_a_void_is_not_promised_while_its_pass_is_paused(sign_in, sandbox):
    load(order(due=60, lines=[], payments=[payment("pending")])), runner_is_up()
    tune("checkout.void_elapsed_orders", mode="paused")
    assert "we will void the order" not in answer(sign_in("viewer"), Order.objects.get())


def test_a_step_is_not_promised_in_a_moment_by_a_sweep_that_is_late(sign_in, travel):
    viewer = sign_in("viewer")
    run_all(), run_the_rest(), travel(hours=3), runner_is_up()
    load(order(due=-120, created_at=minutes(-170), lines=[]))
    assert "Not running on schedule" in viewer.get("/").text
    assert "in a moment" not in answer(viewer, Order.objects.get())


def test_an_endless_pause_in_admin_does_not_take_somebody_elses_end(sign_in):
    ann = sign_in()
    ann.get("/admin/sweeps/schedule/")
    stale = opened(ann, "/admin/sweeps/schedule/checkout/change/", "minutes")
    told(sign_in(), "/sweeps/checkout/pause/", {"note": "A deploy", "hours": 1})
    response = stale.save(enabled=[])
    assert "Somebody changed the pause" in response.text


def test_a_later_account_with_the_same_name_inherits_no_item(sign_in):
    gone = sign_in("operator").user
    name, inbox = gone.username, reverse("attention:inbox")
    load(attention.kind(), attention.item("i1", audience=[targets.PERSON + name]))
    gone.delete()
    newcomer = sign_in("viewer")
    assert "Chase i1" not in newcomer.get(inbox).text
    newcomer.user.username = name
    newcomer.user.save()
    assert "Chase i1" not in newcomer.get(inbox).text


def test_a_brakes_trend_counts_what_its_row_counts(sign_in, brake):
    assert "+250 this hour" in sign_in().get("/causes/").text


def test_a_release_in_an_observing_workspace_says_that_nothing_happens(sign_in, brake):
    operator = sign_in("operator")
    Workspace.objects.update(observing=True), runner_is_up()
    said = told(operator, f"{brake}release/", {"count": 250, "shown": 250, "note": "Checked"})
    assert "observing" in said
