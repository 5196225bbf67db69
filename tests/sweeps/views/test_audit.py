import json
import re

import time_machine

from commerce.models import Grant, Order, Payment
from sweeps.models import Event, Workspace
from tests.support.product import act, load, manage, run
from tests.support.records.commerce import grant, minutes, order, payment, stock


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


def test_an_orders_log_is_its_timeline_whether_linked_or_typed(sign_in):
    client = sign_in()
    load(stock(), order("1001", payments=[payment("uncertain")]), order("10010"))
    act(client, Payment.objects.get(), "Record the outcome", status="succeeded", amount="40")
    load(order("1001", lines=[], workspace="bolt"))
    client.post("/workspace/", {"workspace": "bolt"})
    page = client.get(Order.objects.get(ref="1001", workspace__slug="acme").get_absolute_url())
    timeline = page.context["events"].rows
    assert {each.record_ref for each in timeline} == {"1001", "p1"}
    assert client.get(page.context["audit_url"]).context["events"].rows == timeline
    typed = client.get("/audit/", {"q": "1001", "workspace": "acme"})
    assert typed.context["events"].rows == timeline
    assert "No record has exactly" in client.get("/audit/?q=100&workspace=acme").text


def test_the_timeline_of_anothers_record_or_of_none_is_not_found(sign_in):
    load(grant(workspace="bolt"))
    viewer, theirs = sign_in("viewer"), Grant.objects.get().pk
    records = [f"commerce.grant:{key}" for key in (theirs, "x", "9" * 30)] + ["nonsense"]
    assert {viewer.get("/audit/", {"record": each}).status_code for each in records} == {404}
    assert viewer.get("/records/commerce.grant/", {"key": "9" * 30}).status_code == 404


def test_a_day_is_that_of_each_events_workspace(sign_in):
    with time_machine.travel("2020-03-01T20:00:00Z"):
        load(grant("tokyo"), grant("london", workspace="bolt"))
    Workspace.objects.filter(slug="acme").update(time_zone="Asia/Tokyo")
    client, days = sign_in(), ("2020-03-01", "2020-03-02")
    assert [listed(client, kind="grant", since=day, until=day) for day in days] == [
        [("grant.imported", "london")],
        [("grant.imported", "tokyo")],
    ]
    assert listed(client, since="0001-01-01", until="9999-12-31") == listed(client)


def test_an_event_is_found_by_the_name_that_the_page_shows(sign_in):
    operator = sign_in("operator")
    load(order(status="void", lines=[], payments=[payment()]))
    act(operator, Order.objects.get(), "Write off", amount="40")
    assert listed(operator, kind="Write off") == [("operator.acted", "o1")]
    for name in ("Order written off", "written off", "order.written_off"):
        assert listed(operator, kind=name) == [("order.written_off", "o1")]


def test_an_imports_events_name_their_own_file_and_who_ran_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "dana")
    files = {"a.jsonl": grant("a"), "b.jsonl": grant("b"), "c.jsonl": grant("c", workspace="bolt")}
    for name, record in files.items():
        (tmp_path / name).write_text(json.dumps(record))
    assert manage("import_records", *(tmp_path / name for name in files)).code == 0
    assert dict(Event.objects.values_list("record_ref", "reason")) == {
        ref: f"From {name}.jsonl, imported by dana"
        for ref, name in {"acme": "a", "a": "a", "b": "b", "bolt": "c", "c": "c"}.items()
    }


def test_export_submits_the_filter_as_it_is_typed(sign_in):
    client = sign_in()
    load(grant())
    client.post("/workspace/", {"workspace": "acme"})
    [form] = re.findall(
        r'<form class="filters.*?</form>', client.get("/audit/?workspace=").text, re.S
    )
    # Enter presses the first button.
    assert re.findall(r"<button(.*?)>", form) == ["", ' formaction="/audit/export/"']
    assert 'name="workspace" value=""' in form
