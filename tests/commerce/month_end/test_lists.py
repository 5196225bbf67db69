"""The API's lists of payments and refunds."""

import pytest

from sweeps.models import Workspace
from tests.support.api import refused
from tests.support.product import load
from tests.support.records.commerce import adjustment, order, payment


@pytest.fixture
def books(api):
    Workspace.objects.update(time_zone="Asia/Tokyo")
    times = {"p1": "03-02T00:00", "p2": "03-01T00:00", "p3": "03-02T00:00", "p4": "03-02T15:00"}
    made = {"status": "succeeded", "created_at": "2026-03-02T01:00:00Z"}
    load(
        order(
            lines=[],
            payments=[payment(ref=ref, at=f"2026-{at}:00Z") for ref, at in times.items()],
            adjustments=[
                adjustment(ref="r1", **made, ended_at="2026-03-04T01:00:00Z"),
                adjustment("2.50", ref="r2", **made, kind="credit"),
            ],
        ),
        order(
            "yen", lines=[], currency="JPY", total="500", payments=[payment("failed", "500", "p5")]
        ),
        order(workspace="bolt", lines=[], payments=[payment(ref="foreign")]),
    )

    def refs(path, cursor=None, **query):
        page = api.read(path, **query, limit=1, **{"cursor": cursor} if cursor else {})
        rest = refs(path, page["next_cursor"], **query) if page["next_cursor"] else []
        return [each["ref"] for each in page["data"]] + rest

    return refs


def test_payments_and_refunds_are_paged_by_date_in_either_direction(books):
    assert books("/payments") == ["p2", "p1", "p3", "p4", "p5"]
    assert books("/payments", sort="newest") == ["p5", "p4", "p3", "p1", "p2"]
    assert (books("/refunds"), books("/refunds", sort="newest")) == (["r2", "r1"], ["r1", "r2"])


def test_a_date_is_the_workspaces_whole_day_and_a_time_is_exact(books):
    assert books("/payments", since="2026-03-02", until="2026-03-02") == ["p1", "p3"]
    assert books("/payments", until="2026-03-02T00:00:00Z") == ["p2"]
    assert books("/refunds", since="2026-03-03") == ["r1"]
    assert books("/payments", currency="JPY") == books("/payments", order="yen") == ["p5"]
    assert books("/refunds", kind="credit", payment="p1", status="succeeded") == ["r2"]


def test_each_names_its_order_and_currency(api, books):
    [paid], [credit] = (
        api.read("/payments", ref="p1")["data"],
        api.read("/refunds", ref="r2")["data"],
    )
    assert paid == {
        **{"type": "payment", "workspace": "acme", "ref": "p1", "order": "o1", "currency": "USD"},
        **{"amount": "40.00", "refunded": "12.50", "charged_back": "0.00", "disputed": False},
        **{"status": "succeeded", "at": "2026-03-02T00:00:00Z"},
    }
    assert (credit["payment"], credit["amount"], credit["at"]) == (
        "p1",
        "2.50",
        "2026-03-02T01:00:00Z",
    )


def test_a_bad_parameter_is_refused_and_the_furthest_cursor_is_an_end(api):
    for query in ({"since": "March"}, {"cursor": "7"}, {"from": "2026-03-01"}):
        assert refused(api.get("/payments", **query))["code"] == "invalid"
    for sort in ("oldest", "newest"):
        assert api.read("/refunds", cursor=f"{'9' * 18}-{'9' * 18}", sort=sort)["data"] == []
