from datetime import timedelta

import pytest
from django.db.models import Q

from sweeps import Due, Later
from sweeps.models import Schedule
from tests.lab.models import Ticket
from tests.support.product import load, run, tune
from tests.support.records.commerce import grant, order
from tests.support.records.tickets import OPEN, closing, tickets


def stranded(client, **query):
    sections = client.get("/stranded/", query).context["sections"]
    return {row.ref: row.why for _, rows, _ in sections for row in rows}


def test_it_is_read_from_the_records_so_it_is_true_when_nothing_has_ever_run(sign_in):
    load(grant("stranded", -11), grant("merely due", -9))
    assert stranded(sign_in("viewer")) == {"stranded": "No run has reached it."}


def test_the_allowance_is_three_intervals_unless_it_is_tuned(sign_in):
    load(grant("a", -100), grant("b", -80))
    client = sign_in()
    Schedule.objects.create(sweep="checkout", minutes=30)
    assert list(stranded(client)) == ["a"]
    tune("checkout.expire_grants", stranded_after=timedelta(minutes=1))
    assert list(stranded(client)) == ["a", "b"]


def test_waiting_under_later_strands_a_record_only_after_a_day(lab, sign_in, travel):
    tickets(1, age=timedelta(days=9))
    lab.each(OPEN)(lambda ticket, context: Later(context.now + timedelta(hours=1), "No reply yet"))
    client = sign_in()
    run(lab)
    travel(hours=23)
    run(lab)
    assert stranded(client) == {}
    travel(hours=2)
    assert stranded(client) == {"t0": "Waiting: No reply yet"}


@pytest.mark.sqlite
def test_a_healthy_pass_with_no_time_still_strands_what_it_postpones(lab, sign_in, travel):
    tickets(1)
    untimed = Due(Ticket, when=OPEN.when)
    lab.each(untimed)(lambda ticket, context: Later(context.now + timedelta(hours=1), "No reply"))
    run(lab), travel(hours=25), run(lab)
    assert stranded(sign_in()) == {"t0": "Waiting: No reply"}


def test_each_row_says_why_it_is_still_there(parked, sign_in):
    load(grant("observed", -60, workspace="bolt"), flags=["--observe"])
    load(*(order(f"o{n}", -60, lines=[]) for n in range(201)))
    run()
    client = sign_in()
    why = stranded(client)
    assert why["stuck-cart"].startswith("Parked: Stock 'MUG'")
    assert (why["observed"], why["o0"]) == ("Its workspace is observing.", "The brake holds it.")
    query = {"name": "checkout.void_elapsed_orders"}
    for _ in range(4):
        [(_, _, query["after"])] = client.get("/stranded/", query).context["sections"]
    assert list(stranded(client, **query)) == ["o200"]
    Schedule.objects.create(sweep="checkout", enabled=False)
    assert set(stranded(client).values()) == {"The pass is paused."}


def test_the_filter_looks_in_the_registered_fields(sign_in):
    load(order("a", -60, lines=[], customer="Bakery"), order("b", -60, lines=[]))
    assert list(stranded(sign_in(), q="bake")) == ["a"]


def test_one_broken_rule_does_not_take_the_page_down(lab, sign_in):
    closing(lab, Due(Ticket, when={"Broken": Q(ref__regex="(")}))
    tickets(1)
    load(grant("stranded", -60))
    page = sign_in().get("/stranded/")
    assert "raised an error, so its records are missing" in page.text
    assert ">stranded</a>" in page.text
