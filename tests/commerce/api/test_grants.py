from tests.support.product import run
from tests.support.records.commerce import minutes


def test_with_the_runner_off_a_lapsed_grant_is_refused_until_it_is_renewed(api, travel):
    api.post("/grants", ref="o1/1", holder="customer-7", valid_until=minutes(5))
    api.post("/grants/o1/1/use")
    travel(minutes=6)
    assert api.refusal("/grants/o1%2F1/use") == "grant_lapsed"
    run()
    assert api.refusal("/grants/o1/1/renew", valid_until=minutes(-1)) == "valid_until"
    api.post("/grants/o1/1/renew", valid_until=minutes(5))
    assert api.post("/grants/o1/1/use") == api.read("/grants/o1/1")


def test_a_permanent_grant_can_be_ended_and_brought_back(api):
    api.post("/grants", ref="g1", holder="customer-7")
    assert "valid_until" not in api.post("/grants/g1/renew", valid_until=minutes(5))
    api.post("/grants/g1/expire")
    assert api.refusal("/grants/g1/use") == "grant_lapsed"
    assert api.post("/grants/g1/renew", valid_until=minutes(5))["status"] == "active"
