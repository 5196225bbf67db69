from datetime import timedelta

from django.utils import timezone

from attention.models import Item
from sweeps.models import Cause, Runner, SweepException
from tests.support.product import load, run, run_all, run_the_rest, told, tune
from tests.support.records.commerce import order, payment
from tests.support.records.tickets import OPEN, closing, open_exceptions, tickets


def owed(ref, amount, currency="USD", workspace="acme"):
    paid = [payment(amount=amount, ref=f"p-{ref}")]
    return order(
        ref, status="void", lines=[], currency=currency, payments=paid, workspace=workspace
    )


def summaries(client, **query):
    return client.get("/causes/", query).context["summaries"]


def test_a_cause_adds_up_its_workspaces_trend_and_money_per_currency(sign_in, travel):
    load(owed("o1", "10"))
    travel(hours=3, minutes=1)
    load(owed("o2", "2.50"), owed("o3", "7", "EUR", "bolt"), owed("o4", "1"))
    told(
        sign_in(),
        f"{open_exceptions(record_ref='o4')[0].get_absolute_url()}resolve/",
        {"note": "Paid"},
    )
    [summary] = summaries(sign_in())
    figures = summary.figures
    assert (figures.count, figures.workspaces, figures.stakes) == (3, 2, {"USD": 1250, "EUR": 700})
    assert (figures.hourly[-4:], (summary.last_seen_at - summary.since).seconds // 3600) == (
        [1, 0, 0, 3],
        3,
    )
    [theirs] = summaries(sign_in("viewer", workspace="bolt"))
    assert (theirs.figures.count, theirs.figures.stakes) == (1, {"EUR": 700})


def test_causes_page_from_the_largest_down(lab, sign_in):
    @lab.each(OPEN)
    def fail(ticket, context):
        raise ValueError(ticket.ref[:-1])

    for word, size in {"alpha": 3, "beta": 2, **{"w" * n: 1 for n in range(1, 26)}}.items():
        tickets(size, word)
    run(lab)
    client = sign_in()
    first = client.get("/causes/").context
    sizes = [
        each.figures.count
        for each in (*first["summaries"], *summaries(client, after=first["more"]))
    ]
    assert sizes == [3, 2] + [1] * 25


def test_an_acknowledgment_covers_ones_own_workspaces_and_lasts_until_it_is_over(sign_in):
    load(owed("o1", "10"), owed("o2", "10", workspace="bolt"))
    operator, page = sign_in("operator"), Cause.objects.first().get_absolute_url()
    told(operator, f"{page}acknowledge/", {})
    assert "is on it" in operator.get(page).text
    assert "is on it" not in sign_in().get(page).text
    run("deliveries")
    assert Item.objects.get(workspace__slug="acme").acknowledged_by == operator.user.username

    told(
        operator,
        f"{open_exceptions(record_ref='o1')[0].get_absolute_url()}resolve/",
        {"note": "Paid"},
    )
    assert ">Cleared<" in operator.get(page).text
    load(owed("o3", "10"))
    assert "is on it" not in operator.get(page).text


def test_an_outage_counts_the_waiting_records_and_members_hear_only_of_their_own(sandbox, sign_in):
    unknown = [("acme", "a"), ("acme", "b"), ("bolt", "c")]
    load(
        *(
            order(ref, 60, lines=[], workspace=home, payments=[payment("uncertain", ref=ref)])
            for home, ref in unknown
        )
    )
    sandbox.tell(fault="down")
    run_all(), run_the_rest()
    assert "unavailable, and 3 records worth $120.00 are waiting for it." in sign_in().get("/").text
    assert (
        "unavailable, and 1 record worth $40.00 is waiting"
        in sign_in("viewer", "bolt").get("/").text
    )
    assert "unavailable" not in sign_in("viewer", "other").get("/").text


def test_the_verdict_does_not_blame_a_cause_for_its_snoozed_exceptions(lab, sign_in):
    load(*(owed(f"o{n}", "1") for n in range(3)))
    spoiled = {each.ref for each in tickets(6)}
    closing(lab, bad=spoiled), run_all(), run(lab), Runner("here", seen_at=timezone.now()).save()
    asleep = SweepException.objects.filter(record_ref__in=sorted(spoiled)[1:])
    asleep.update(snoozed_until=timezone.now() + timedelta(hours=1)), run_the_rest()
    said = sign_in().get("/").context["verdicts"][0][0].sentence
    assert said == "4 exceptions need a look, most with one cause: refund due."


def test_a_brake_has_at_stake_what_it_holds(sign_in):
    load(*(order(ref, lines=[], workspace=home) for ref in "ab" for home in ("acme", "bolt")))
    tune("checkout.void_elapsed_orders", brake_floor=0), run()
    stakes = [summaries(each)[0].figures.stakes for each in (sign_in(), sign_in("viewer"))]
    assert stakes == [{"USD": 16000}, {"USD": 8000}]
