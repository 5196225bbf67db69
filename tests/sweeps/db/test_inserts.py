import pytest
from django.db import DataError

from sweeps.db.sql import insert_rows
from sweeps.models import Backoff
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
