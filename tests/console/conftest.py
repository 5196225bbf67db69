import pytest

from commerce.models import Stock
from tests.support.product import load, run, run_all, run_the_rest, tune
from tests.support.records import cart, item, minutes, stock
from tests.support.tickets import open_exceptions


@pytest.fixture
def parked():
    """The exception of a cart in acme that is stranded and parked, because its stock drifted."""
    run_all(), run_the_rest()  # So that every sweep has run.
    load(stock(), cart("stuck-cart", -60, items=[item(quantity=3, hold_expires_at=minutes(60))]))
    Stock.objects.update(reserved=1)
    tune("checkout.abandon_expired_carts", attempts=1)
    run()
    [exception] = open_exceptions(parked=True)
    return exception
