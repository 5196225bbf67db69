"""A pass that fails outright in one workspace; phases; and limits that count what a pass makes."""

import pytest
from django.db.models import Q

from sweeps import Due
from sweeps.engine.run import pass_failures
from tests.lab.models import Ticket
from tests.support.product import counts, manage, run, serve
from tests.support.records.tickets import (
    OPEN,
    close,
    closing,
    open_exceptions,
    refs,
    tickets,
    unreadable_in,
)


@pytest.fixture
def three():
    return [tickets(1, slug, slug)[0] for slug in ("a", "b", "c")]


def breaking(lab, *slugs):
    """Two passes, of which the first cannot read these workspaces. Returns its faults."""
    faults = [unreadable_in(*slugs)]
    when = {"It is readable": lambda context: Q(*faults), "It is open": Q(state="open")}
    closing(lab, Due(Ticket, at="due_at", when=when))

    @lab.bulk(Due(Ticket, when={"It is not marked": Q(touched__lt=10)}))
    def mark(rows, context):
        rows.update(touched=10)

    return faults


@pytest.mark.parametrize(
    ("chained", "marked"), [(False, {"done": 3}), (True, {"done": 2, "skipped": 1})]
)
def test_a_query_that_fails_on_one_workspace_stops_no_other(lab, three, chained, marked):
    lab.chained = chained
    breaking(lab, "b")
    results = run(lab)
    assert (refs("open"), counts(results["mark"])) == ({"b0"}, {"due": 3, **marked})
    assert results["mark"].note == "Skipped wherever close_tickets failed." * chained
    assert [each.workspace.slug for each in open_exceptions(kind="pass_failed")] == ["b"]


def test_staff_are_not_told_whose_records_broke_a_pass(lab, sign_in):
    lab.chained = True
    tickets(1, workspace="secret-shop"), tickets(1, "other")
    breaking(lab, "secret-shop")
    result = run(lab)["close_tickets"]
    staff, superuser = sign_in("staff"), sign_in()
    for address in ("/sweeps/", f"/sweeps/{lab.name}/", f"/runs/{result.run_id}/"):
        assert "In secret-shop: " in superuser.get(address).text
        page = staff.get(address).text
        assert "The pass itself failed" in page
        assert "secret-shop" not in page


def test_nor_does_a_preview_quote_them_the_error(lab, sign_in):
    tickets(1, workspace="secret-shop")
    closing(lab, Due(Ticket, when={"Readable": unreadable_in("secret-shop")}), brake_floor=10)
    address = f"/sweeps/{lab.name}/preview/"
    assert "It could not be counted: " in sign_in().get(address).text
    assert "It could not be counted." in sign_in("staff").get(address).text


def test_its_operator_retries_it_and_it_closes_only_when_that_workspace_has_run(
    lab, three, sign_in
):
    faults = breaking(lab, "b")
    assert not run(lab, only_workspace=three[0].workspace)["close_tickets"].pass_failed
    run(lab)
    faults.clear()
    run(lab, only_workspace=three[0].workspace)
    [exception] = open_exceptions()
    sign_in("operator", "b").post(f"/exceptions/{exception.pk}/retry/")
    serve(lab)
    assert (refs("open"), open_exceptions()) == (set(), [])


def test_a_query_that_fails_in_many_is_one_exception_and_skips_the_whole_chain(
    lab, three, monkeypatch
):
    monkeypatch.setattr(pass_failures, "MOST_LEFT_OUT", 1)
    lab.chained = True
    breaking(lab, "a", "b")
    marked = run(lab)["mark"]
    assert (marked.status, counts(marked)) == ("skipped", {"due": 3, "skipped": 3})
    assert [each.workspace for each in open_exceptions()] == [None]


def test_a_phase_is_reported_as_the_sum_of_its_passes_which_share_a_limit(lab):
    tickets(3), tickets(3, "s", state="stale")
    closing(lab, phase="tidy", limit_per_workspace=4)

    @lab.bulk(
        Due(Ticket, when={"It is stale": Q(state="stale")}), phase="tidy", limit_per_workspace=4
    )
    def close_stale(rows, context):
        close(rows)

    table = manage("sweep", "lab").out
    assert table.splitlines()[2].split() == ["tidy:", "ok", "6", "4", "0", "0", "0"]


def test_a_metered_pass_leaves_what_it_has_no_room_for_and_never_starves_a_large_record(lab):
    tickets(4)
    costs = {"t0": 2, "t1": 2, "t2": 9, "t3": 1}

    @lab.bulk(OPEN, metered=True, limit_per_workspace=5)
    def spend(rows, context):
        for ticket in rows.order_by("due_at"):
            if context.allowance.take(costs[ticket.ref]):
                close(rows.filter(pk=ticket.pk))

    left = [(run(lab)["spend"].behind, refs("open")) for _ in range(3)]
    assert left == [(True, {"t2", "t3"}), (True, {"t3"}), (False, set())]
    assert open_exceptions() == []
