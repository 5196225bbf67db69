"""Pins what `sweeps.sql` needs from Django's compiler."""

from uuid import uuid4

import pytest
from django.db.models import F, Value
from django.db.models.functions import Concat

from sweeps.models import Breaker, Release
from sweeps.sql import among, insert_from
from tests.lab.models import Loan, Ticket
from tests.support.tickets import tickets


def test_among_takes_more_values_than_a_database_has_parameters():
    first, _ = tickets(2)
    assert Ticket.objects.get(among("pk", [first.pk, *(uuid4() for _ in range(70_000))])) == first
    assert Ticket.objects.filter(among("pk", [])).count() == 0
    assert Ticket.objects.exclude(among("pk", [first.pk])).count() == 1


def test_among_keeps_text_as_text_and_never_cuts_it_to_fit():
    codes = ["1", "it's", '"},{', "%s", "NULL", "é\\", "x" * 20]
    Loan.objects.bulk_create(Loan(code=code, due_on="2026-01-01") for code in codes)
    assert {each.code for each in Loan.objects.filter(among("code", codes))} == set(codes)
    assert not Loan.objects.filter(among("code", ["01", "x" * 21])).exists()


def test_insert_from_maps_columns_by_name_and_keeps_the_order():
    tickets(3)
    values = {"record_id": Concat("ref", Value("%")), "workspace": F("workspace"), "pass_name": "p"}
    assert insert_from(Release, Ticket.objects.order_by("-due_at"), **values) == 3
    rows = Release.objects.order_by("pk").values_list("workspace__slug", "pass_name", "record_id")
    assert list(rows) == [("acme", "p", f"t{n}%") for n in (2, 1, 0)]
    assert (
        insert_from(Release, Ticket.objects.filter(state="open"), ignore_conflicts=True, **values)
        == 0
    )


@pytest.mark.parametrize("nothing", [Ticket.objects.none, lambda: Ticket.objects.filter(pk__in=[])])
def test_insert_from_an_empty_queryset_inserts_nothing(nothing):
    tickets(1)
    assert insert_from(Release, nothing(), record_id=F("ref")) == 0


def test_insert_from_refuses_a_misspelled_field():
    with pytest.raises(TypeError, match="no field named strike"):
        insert_from(Breaker, Ticket.objects.all(), strike=[])
