from commerce.models import Grant
from tests.support.product import act, load, run
from tests.support.records import grant, minutes


def listed(client, **query):
    return [
        (each.kind, each.record_ref) for each in client.get("/audit/", query).context["events"].rows
    ]


def test_the_log_filters_by_record_event_actor_and_day(sign_in, travel):
    operator = sign_in("operator")
    load(grant("old"), grant("kept", 10_000), grant("theirs", workspace="bolt")), run()
    travel(days=2)
    act(operator, Grant.objects.get(ref="kept"), "Record a use")
    assert listed(operator, q="OLD") == [("grant.expired", "old"), ("grant.imported", "old")]
    assert listed(operator, kind="grant expired") == [("grant.expired", "old")]
    used = [("grant.used", "kept"), ("operator.acted", "kept")]
    assert (
        listed(operator, actor=operator.user.username)
        == listed(operator, since=minutes(0)[:10])
        == used
    )
    assert ("grant.expired", "old") not in listed(operator, people="on", until=minutes(-1440)[:10])
    assert "is left out" in operator.get("/audit/", {"since": "yesterday"}).text
    assert operator.get("/audit/export/", {"since": "yesterday"}).status_code == 400


def test_a_run_number_too_large_for_the_database_is_not_found(sign_in):
    assert sign_in().get(f"/runs/{'9' * 25}/").status_code == 404
