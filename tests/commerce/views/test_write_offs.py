"""Closing a debt without paying it is called a write-off, and names its amount."""

import pytest

from commerce.models import Order
from sweeps.models import Event
from tests.support.product import load, serve, told
from tests.support.records.commerce import adjustment, order, payment
from tests.support.records.tickets import kinds, open_exceptions
from tests.sweeps.views.exceptions.test_bulk import freeze


def void_order(ref="o1", *payments, **more):
    return order(ref, status="void", lines=[], payments=payments or [payment(ref=ref)], **more)


@pytest.fixture
def operator(sign_in):
    load(void_order())
    return sign_in("operator")


def press(client, shown):
    """Submit the button of a page that was drawn earlier."""
    assert f'name="shown" value="{shown.context["exception"].stake}"' in shown.text
    form = {"note": "The buyer cannot be found", "shown": shown.context["exception"].stake}
    return told(client, f"{shown.wsgi_request.path}resolve/", form)


def test_the_button_names_the_amount_which_stays_on_the_order_and_in_the_log(operator):
    shown = operator.get(open_exceptions()[0].get_absolute_url())
    assert (">Write off $40.00</button>" in shown.text, ">Resolve<" in shown.text) == (True, False)
    assert (press(operator, shown), kinds()) == ("$40.00 is written off.", [])
    page = operator.get(Order.objects.get().get_absolute_url()).text
    assert ("Written off</dt><dd>$40.00" in page, "The buyer is owed $" in page) == (True, False)
    event = Event.objects.get(kind="order.written_off")
    assert (event.payload["amount"], event.reason) == (4000, "The buyer cannot be found")


@pytest.mark.parametrize(
    ("news", "owed"),
    [({"ref": "more", "amount": "5.00"}, "$45.00"), ({"ref": "o1", "refunded": "5"}, "$35.00")],
)
def test_nothing_is_written_off_if_the_amount_has_changed(operator, news, owed):
    url = open_exceptions()[0].get_absolute_url()
    shown = operator.get(url)
    load(void_order("o1", payment(**news)))
    assert "nothing was written off" in press(operator, shown)
    assert (Order.objects.get().written_off, kinds()) == (0, ["refund_due"])
    assert f">Write off {owed}</button>" in operator.get(url).text


def test_a_bulk_resolve_says_how_much_it_would_write_off_and_leaves_the_debts_open(operator):
    load(void_order("o2"), void_order("o3", currency="EUR"))
    load(order("o4", status="needs_attention", lines=[]))
    url = freeze(operator, operator.get("/exceptions/"), "resolve")
    warning = "3 of these are debts. Resolving them would write off €40.00 and $80.00, so they stay"
    assert warning in operator.get(url).text
    told(operator, f"{url}start/", {"note": "Cleanup"}), serve("housekeeping")
    assert kinds().count("refund_due") == 3
    assert not Order.objects.exclude(written_off=0).exists()


def test_money_that_is_owed_for_two_reasons_counts_once_and_leaves_nothing_to_confirm(operator):
    load(void_order("o2", adjustments=[adjustment(payment="o2", status="failed")]))
    draft = operator.get(freeze(operator, operator.get("/exceptions/"), "resolve")).text
    assert "3 of these are debts. Resolving them would write off $80.00," in draft
    assert 'id="confirm" class="primary" disabled' in draft
