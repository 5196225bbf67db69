from commerce.models import Grant
from sweeps.models import Event
from tests.support.product import counts, load, run
from tests.support.records.commerce import grant, minutes
from tests.support.records.tickets import open_exceptions

EXPIRE = "expire_grants"


def statuses():
    return dict(Grant.objects.values_list("ref", "status"))


def test_only_a_lapsed_grant_expires_and_only_once():
    load(grant("lapsed"), grant("current", until=1), grant("permanent", valid_until=None))
    assert [counts(run()[EXPIRE]) for _ in range(2)] == [{"due": 1, "done": 1}, {}]
    assert statuses() == {"lapsed": "expired", "current": "active", "permanent": "active"}
    assert Event.objects.get(kind="grant.expired").record_ref == "lapsed"


def test_a_grant_renewed_after_the_sweep_selected_it_is_still_active(meanwhile):
    load(grant())
    meanwhile(lambda: Grant.objects.update(valid_until=minutes(60)))
    assert counts(run()[EXPIRE]) == {"due": 1, "skipped": 1}
    assert statuses() == {"g1": "active"}


def test_a_grant_that_the_database_rejects_does_not_stop_the_others(rejecting):
    load(grant("a"), grant("bad"), grant("b"))
    rejecting("commerce_grant", "bad")
    run()
    assert statuses() == {"a": "expired", "bad": "active", "b": "expired"}
    assert "This row is frozen" in open_exceptions()[0].message
