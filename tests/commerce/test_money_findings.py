"""Reports that come late, and in another order than they were written."""

import pytest

from commerce.models import Payment
from tests.support.records import minutes
from tests.support.tickets import kinds


@pytest.fixture
def shop(api):
    api.post("/stock", sku="MUG", on_hand=10)
    api.order()
    return api


@pytest.mark.parametrize(("outcome", "flagged"), [("won", []), ("lost", ["payment_disputed"])])
def test_a_dispute_that_came_with_the_first_news_of_a_success_can_end(shop, outcome, flagged):
    shop.pay(status="pending", at=minutes(-9))
    shop.pay(dispute="open", at=minutes(-5))
    shop.pay(dispute=outcome, at=minutes(-3))
    assert (Payment.objects.get().dispute, kinds()) == (outcome, flagged)
