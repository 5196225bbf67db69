import pytest

from tests.support.records import assert_stock_is_conserved


@pytest.fixture
def shop(api):
    """With ten mugs and ten cups. Whatever a test does, the stock still adds up afterwards."""
    for sku in ("MUG", "CUP"):
        api.post("/stock", sku=sku, on_hand=10)
    yield api
    assert_stock_is_conserved()
