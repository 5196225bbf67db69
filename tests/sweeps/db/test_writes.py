from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import DataError

from sweeps.db.sql import insert_all, insert_rows, update_all
from sweeps.models import Backoff, Operation
from tests.support.records.tickets import WorkspaceFactory


def test_rows_keep_their_order_and_their_text_and_get_the_defaults():
    keys = ["1", "it's", '"], [', "%s", "null", "é\\", "[1]"]
    rows = [(number, key) for number, key in enumerate(keys)]
    same = {"workspace": WorkspaceFactory().pk, "pass_name": "p"}
    insert_rows(Backoff, ["failures", "record_id"], rows, **same)
    insert_rows(Backoff, ["failures", "record_id"], [], **same)
    assert list(Backoff.objects.order_by("pk").values_list("failures", "record_id")) == rows
    rest = Backoff.objects.values_list("workspace__slug", "pass_name", "why", "next_try_at")
    assert set(rest) == {("acme", "p", "", None)}


@pytest.mark.postgresql
def test_text_that_is_too_long_is_refused_and_not_cut():
    with pytest.raises(DataError):
        insert_rows(Backoff, ["pass_name"], [["x" * 201]])


def test_a_misspelled_field_is_refused():
    with pytest.raises(TypeError, match="no field named failure, passname"):
        insert_rows(Backoff, ["failure"], [[1]], passname="p")


def test_a_row_that_exists_is_updated_in_the_given_fields_only():
    insert_rows(Backoff, ["record_id", "failures"], [("a", 3)], pass_name="p")
    unique = ["pass_name", "record_id"]
    insert_rows(Backoff, ["record_id", "why"], ["ax", "by"], unique=unique, pass_name="p")
    stored = Backoff.objects.order_by("pk").values_list("record_id", "failures", "why")
    assert list(stored) == [("a", 3, "x"), ("b", 0, "y")]


def test_instances_are_stored_as_save_would_store_them():
    at = datetime(2026, 3, 1, 12, 0, 0, 5, ZoneInfo("Asia/Tokyo"))
    requests = [None, "null", {"a": ["é", 1.5, None]}, 2**60, False]
    made = [
        Operation(record_id=str(n), request=each, was_due=n % 2 == 0, prepared_at=at)
        for n, each in enumerate(requests)
    ]
    insert_all(made)
    for each, answer in zip(made[1:], requests, strict=False):
        each.answer, each.answered_at, each.refused = answer, at.replace(microsecond=0), True
    update_all(made[1:], ["answer", "answered_at", "refused"])
    stored = list(Operation.objects.order_by("pk").values())
    assert stored == [{name: getattr(each, name) for name in stored[0]} for each in made]
    assert Operation.objects.filter(prepared_at=at, answered_at=made[1].answered_at).count() == 4
