import pytest
from django.core.exceptions import ImproperlyConfigured

from commerce.services.checks import check_services
from sweeps import Refused
from tests.support.product import load, run
from tests.support.records.commerce import paid_order, status

pytestmark = pytest.mark.sqlite  # These are about the adapters, which touch no database.


class Warehouse:
    """A user's own class."""

    def deliver(self, order, key):
        if order["ref"] == "bad":
            raise Refused("No such address.")


@pytest.fixture
def own_class(configure, monkeypatch):
    monkeypatch.setattr("tests.lab.Warehouse", Warehouse, raising=False)
    return "tests.lab.Warehouse"


def test_nothing_is_configured_by_default(settings):
    assert settings.COMMERCE_SERVICES == {}


def test_a_setting_names_the_users_own_class(configure, own_class):
    configure(FULFILLMENT_CLASS=own_class)
    load(paid_order("good", lines=[]), paid_order("bad", lines=[]))
    run("fulfillment")
    assert (check_services(), status("good"), status("bad")) == ([], "fulfilled", "needs_attention")


def test_a_class_that_is_missing_or_incomplete_fails_the_check(configure, own_class):
    configure(SUPPLIER_CLASS=own_class, ACCOUNTING_CLASS="nowhere.Books")
    missing, incomplete = (each.msg for each in check_services())
    assert "No module named 'nowhere'" in missing
    assert incomplete == "tests.lab.Warehouse lacks confirm, release."


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SUPPLIER_URL": "s3cret@localhost"}, "SUPPLIER_URL must be an address"),
        ({"SUPPLIER_URL": "http://localhost:s3cret"}, "SUPPLIER_URL must be an address"),
        ({"SUPPLIER_URL": "http://localhost", "SUPPLIER_TOKEN": "s3cret\nx"}, "must be ASCII"),
        ({"SUPPLIER_URL": "http://localhost", "SERVICE_TIMEOUT": "nan"}, "number of seconds"),
        ({"ACCOUNTING_URL": "http://localhost", "STRIPE_API_KEY": "s3cret"}, "not both"),
        ({"STRIPE_API_KEY": "s3cret", "STRIPE_RATE": "0"}, "STRIPE_RATE must be a whole number"),
        ({"STRIPE_WEBHOOK_SECRET": "s3cret"}, "needs STRIPE_API_KEY"),
    ],
)
def test_a_wrong_variable_is_named_and_its_value_is_not(configure, variables, message):
    with pytest.raises(ImproperlyConfigured, match=message) as raised:
        configure(**variables)
    assert "s3cret" not in str(raised.value)
