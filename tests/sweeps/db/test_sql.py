"""Pins what `sweeps.db.sql` needs from Django's compiler."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.db.models import F, Manager, Q, Value
from django.db.models.functions import Concat

from sweeps.db.sql import (
    among,
    any_row,
    compiled,
    delete,
    fetch_all,
    insert_from,
    listed,
    load_all,
    locked,
    locked_parents,
    looked_up,
    matching,
    select,
    update,
    updated,
)
from sweeps.models import Backoff, Breaker, Release
from tests.lab.models import Loan, Ticket
from tests.support.product import eventually
from tests.support.records.tickets import tickets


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


def test_a_compiled_statement_is_built_once_per_shape_and_gets_fresh_values():
    first, second = tickets(2)
    [homeless], built = tickets(1, "h", workspace=None), []

    @compiled
    def find(field, *, pks, home, before):
        built.append(field)
        rows = Ticket.objects.filter(among("pk", pks), workspace=home, due_at__lte=before)
        return select(rows.order_by("due_at").values_list(field, flat=True))

    ours = {"pks": [first.pk, second.pk, homeless.pk], "home": first.workspace_id}
    assert find("ref", **ours, before=first.due_at) == ["t0"]
    assert find("ref", **ours, before=second.due_at) == ["t0", "t1"]
    assert find("ref", **ours | {"pks": []}, before=second.due_at) == []
    assert find("pk", **ours, before=first.due_at) == [first.pk]
    assert find("ref", **ours | {"home": None}, before=homeless.due_at) == ["h0"]
    assert built == ["ref", "pk", "ref"]


def test_compiled_statements_change_rows_and_keep_text_as_text():
    first, second = tickets(2)
    rename = compiled(lambda *, pk, ref: update(Ticket.objects.filter(pk=pk), ref=ref))
    fetch = compiled(lambda *, ref: select(Ticket.objects.filter(ref=ref)))
    exists = compiled(lambda *, ref: any_row(Ticket.objects.filter(ref=ref)))
    remove = compiled(lambda *, ref: delete(Ticket.objects.filter(ref=ref)))
    for ticket, ref in ((first, "%s'; --"), (second, "é\\")):
        assert rename(pk=ticket.pk, ref=ref) == 1
        [found] = fetch(ref=ref)
        assert (found, found.due_at, exists(ref=ref)) == (ticket, ticket.due_at, True)
        assert (remove(ref=ref), exists(ref=ref)) == (1, False)


def test_it_is_built_each_time_for_an_unusual_value_or_a_manager_that_may_change(monkeypatch):
    tickets(2)
    names = compiled(lambda *, most: select(Ticket.objects.filter(touched__lte=most)))
    assert [len(names(most=Decimal(n))) for n in (-1, 0)] == [0, 2]

    class Moody(Manager):
        def get_queryset(self):
            return super().get_queryset().filter(ref=wanted.pop())

    manager, wanted = Moody(), ["t1", "t0", "t0"]
    manager.model = Ticket
    monkeypatch.setattr(Ticket._meta, "default_manager", manager)
    refs = compiled(lambda: select(manager.values_list("ref", flat=True)))
    assert [refs(), refs()] == [["t0"], ["t1"]]


def test_listed_knows_only_querysets_that_do_nothing_but_name_ids():
    [ticket] = tickets(1)
    named = Ticket.objects.filter(among("pk", [ticket.pk]))
    assert (
        listed(named.order_by("ref")) == listed(Ticket.objects.filter(pk=ticket.pk)) == [ticket.pk]
    )
    others = [
        named.filter(state="open"),
        named.none(),
        named[:0],
        named.annotate(child=F("children")),
        Ticket.objects.all(),
        Ticket.objects.exclude(pk=ticket.pk),
        Ticket.objects.filter(pk=F("parent")),
        Ticket.objects.filter(pk__gt=ticket.pk),
        Ticket.objects.filter(parent=ticket.pk),
        Ticket.objects.filter(children=ticket.pk),
        Ticket.objects.filter(Q(pk=ticket.pk) | Q(state="open")),
    ]
    assert [listed(each) for each in others] == [None] * len(others)


def test_locked_keeps_only_the_rows_that_match_however_they_were_named():
    [wanted], [other] = tickets(1), tickets(1, "x", state="closed")
    for rows in (Ticket.objects.all(), Ticket.objects.filter(among("pk", [wanted.pk, other.pk]))):
        with transaction.atomic():
            assert listed(locked(rows, state="open")) == [wanted.pk]
        assert listed(matching(rows, ~Q(state="open"))) == [other.pk]
        assert listed(matching(rows, state__in=[])) == []


def test_updated_changes_and_returns_only_what_its_guard_matches_however_they_were_named():
    [parent] = tickets(1, "p", state="parent")
    both = [*tickets(1, parent=parent), *tickets(1, "x", parent=parent, state="closed")]
    namings = [among("pk", [each.pk for each in both]), Q(parent=parent), Q(parent__ref="p0")]
    for number, naming in enumerate(namings, 1):
        rows = Ticket.objects.filter(naming)
        assert updated(rows, Q(state="open"), ["ref"], touched=number) == [("t0",)]
        assert dict(rows.values_list("ref", "touched")) == {"t0": number, "x0": 0}
    for nothing in (Ticket.objects.none(), Ticket.objects.filter(among("pk", []))):
        assert updated(nothing, Q(state="open"), ["ref"], touched=9) == []


@pytest.mark.postgresql
def test_updated_tests_its_guard_again_after_waiting_for_another_writer():
    [parent] = tickets(1, "p", state="parent")
    [ticket] = tickets(1, parent=parent)

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
            )
            return cursor.fetchone()

    def touch():
        try:
            return updated(
                Ticket.objects.filter(parent__ref="p0"), Q(state="open"), ["ref"], touched=1
            )
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as other, transaction.atomic():
        Ticket.objects.filter(pk=ticket.pk).update(state="closed")
        touched = other.submit(touch)
        eventually(is_waiting)
    assert touched.result() == []


def test_among_takes_text_that_looks_like_numbers_or_like_an_array():
    keys = ["007", "7", "1,2", '"}', "NULL"]
    Backoff.objects.bulk_create(Backoff(pass_name="p", record_id=key) for key in keys)
    for wanted in (["007"], ["7", "007"], ["1", "2"], keys[2:]):
        found = Backoff.objects.filter(among("record_id", wanted))
        assert {each.record_id for each in found} == {*wanted} & {*keys}


def test_load_all_fills_in_a_foreign_key_in_one_statement(django_assert_num_queries):
    made = [each for n in "pq" for each in tickets(2, f"{n}-", parent=tickets(1, n)[0])]
    children = fetch_all(Ticket, [*(each.pk for each in made), uuid4()])
    with django_assert_num_queries(1):
        assert len(load_all(children, "parent")) == 2
        assert sorted(each.parent.ref for each in children) == ["p0", "p0", "q0", "q0"]


def test_locked_parents_names_each_parent_once():
    [parent, _] = tickets(2, "p")
    children = Ticket.objects.filter(among("pk", [t.pk for t in tickets(2, parent=parent)]))
    for rows in (children, children.filter(state="open")):
        with transaction.atomic():
            assert listed(locked_parents(Ticket, rows, "parent")) == [parent.pk]


def test_looked_up_gives_each_row_its_own_number():
    homes = [tickets(1, slug, slug)[0].workspace_id for slug in ("a", "b")]
    Ticket.objects.update(touched=looked_up("workspace", dict(zip(homes, (7, 9), strict=True))))
    assert dict(Ticket.objects.values_list("ref", "touched")) == {"a0": 7, "b0": 9}
