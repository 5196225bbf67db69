"""Guarantee 9: workspaces are sealed. Who may see which page is in tests/console."""

import pytest
from django.apps import apps
from django.db import ProgrammingError, connection, transaction

from commerce.models import Cart
from sweeps.db import scope
from sweeps.models import Event, Membership, SweepException
from sweeps.tenancy.access import Access
from tests.lab.models import Ticket
from tests.support.product import as_application, load, run
from tests.support.records.commerce import cart, stock
from tests.support.records.tickets import OPEN, close, closing, refs, tickets

pytestmark = pytest.mark.postgresql


@pytest.fixture
def homes():
    made = [*tickets(1, "a", "acme"), *tickets(1, "b", "bolt"), *tickets(1, "n", None)]
    with as_application():
        yield [ticket.workspace_id for ticket in made[:2]]


def test_every_table_with_a_workspace_has_row_level_security():
    owned = {
        model._meta.db_table
        for model in apps.get_models()
        # Memberships are read to learn a request's scope, so they cannot be behind it.
        if model is not Membership and any(f.name == "workspace" for f in model._meta.fields)
    }
    with connection.cursor() as cursor:
        cursor.execute("SELECT relname FROM pg_class WHERE relrowsecurity")
        assert {name for (name,) in cursor} == owned
    assert {Cart._meta.db_table, Event._meta.db_table, SweepException._meta.db_table} < owned


def test_with_no_scope_nothing_is_seen_even_after_a_scope_has_ended(homes):
    assert refs("open") == set()
    with scope.within(homes[0]):
        assert refs("open") == {"a0"}
    with scope.within(None):
        assert refs("open") == {"n0"}
    assert refs("open") == set()


def test_discovery_reads_everything_and_writes_nothing(homes):
    with scope.all_workspaces():
        assert refs("open") == {"a0", "b0", "n0"}
        assert Ticket.objects.update(state="closed") == 0


def test_a_row_cannot_be_put_into_another_workspace(homes):
    with pytest.raises(ProgrammingError, match="row-level security"), scope.within(homes[0]):
        Ticket.objects.update(workspace=homes[1])


def test_an_inner_scope_ends_with_its_block(homes):
    with scope.for_request([homes[0]]):
        with scope.within(homes[1]):
            assert refs("open") == {"b0"}
        assert refs("open") == {"a0"}
    with transaction.atomic():
        with scope.all_workspaces():
            pass
        assert refs("open") == set()


def test_a_careless_pass_cannot_reach_beyond_the_workspace_that_it_was_given(lab):
    tickets(1, "a", "acme"), tickets(1, "b", "bolt", state="other")

    @lab.bulk(OPEN)
    def careless(rows, context):
        close(Ticket.objects.all())

    run(lab)
    assert refs("closed") == {"a0"}


def test_without_the_applications_filter_pages_still_show_nothing_foreign(
    lab, sign_in, monkeypatch
):
    load(stock(workspace="bolt"), cart("foreign-cart", expires=-600, workspace="bolt"))
    tickets(1, "mine", "acme"), tickets(1, "foreign", "bolt")
    closing(lab, bad={"mine0", "foreign0"})
    run(lab)
    monkeypatch.setattr(Access, "visible", lambda self, rows: rows)
    client = sign_in("operator")
    shown = "".join(client.get(path).text for path in ("/", "/exceptions/", "/stranded/"))
    assert "mine0" in shown
    assert "foreign" not in shown
