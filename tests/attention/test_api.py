import pytest

from attention.facts.causes import KEY_PREFIX
from tests.support.records.commerce import minutes

ITEM = {"key": "invoice:7", "kind": "overdue", "title": "Invoice 7 is overdue"}


@pytest.fixture(autouse=True)
def kind(api):
    api.post("/attention-kinds", name="overdue", severity="warning")


def test_an_item_is_raised_repeated_resolved_and_recurs(api):
    assert [api.post("/attention-items", **ITEM)["count"] for _ in range(2)] == [1, 2]
    for _ in range(2):
        closed = api.post("/attention-items/invoice:7/resolve", resolution="Paid")
    assert (closed["status"], closed["resolution"], closed["closed_by"]) == (
        "resolved",
        "Paid",
        "token:shop",
    )
    assert api.refusal("/attention-items/invoice:7/postpone", due_at=minutes(5)) == "conflict"
    assert api.post("/attention-items", **ITEM)["generation"] == 2
    assert len(api.read("/attention-items", kind="overdue", status="open")["data"]) == 1


def test_a_dated_report_that_comes_twice_or_late_changes_nothing(api):
    dated = ITEM | {"seen_at": minutes(-5)}
    assert [api.post("/attention-items", **dated)["count"] for _ in range(2)] == [1, 1]
    assert api.post("/attention-items", **ITEM, seen_at=minutes(-6))["count"] == 1
    api.post("/attention-items/invoice:7/resolve")
    assert api.post("/attention-items", **ITEM, seen_at=minutes(-4))["status"] == "resolved"


def test_an_item_can_be_postponed(api):
    api.post("/attention-items", **ITEM, due_at="2030-01-01")
    moved = api.post("/attention-items/invoice:7/postpone", due_at="2031-01-01T00:00:00Z")
    assert moved["due_at"] == "2031-01-01T00:00:00Z"


def test_what_an_item_names_must_exist_and_a_kind_is_not_overwritten(api):
    wrong = [
        {"kind": "overdew"},
        {"audience": ["responsibility:x"]},
        {"key": f"{KEY_PREFIX}1"},
        {"title": " "},
    ]
    assert [api.refusal("/attention-items", **ITEM | each) for each in wrong] == [
        next(iter(each)) for each in wrong
    ]
    assert api.post("/attention-kinds", name="overdue", severity="info")["severity"] == "warning"
