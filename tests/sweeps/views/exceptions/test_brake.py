import csv
import io

import pytest
from django.utils.timezone import now

from commerce.models import Order
from sweeps import Context
from sweeps.journal import events
from sweeps.models import Held, Run
from tests.support.product import load, run, serve, told, tune
from tests.support.records.commerce import order, payment
from tests.support.records.tickets import open_exceptions


@pytest.fixture
def brake():
    """It holds 150 orders, of which the first is a day older than the rest."""
    tune("checkout.void_elapsed_orders", brake_floor=10)
    load(order("=first", -1440, lines=[]), *(order(f"o{n}", lines=[]) for n in range(149)))
    run()
    return open_exceptions(kind="brake_held")[0].get_absolute_url()


def voided():
    return Order.objects.filter(status="void").count()


def test_the_page_shows_the_count_against_normal_the_value_the_spread_and_the_oldest(
    brake, sign_in
):
    page = sign_in("viewer").get(brake)
    assert all(
        fact in page.text for fact in ("<b>150</b>", "this is 15", "$6,000.00", ">=first<", ">o48<")
    )
    assert [band.count for band in page.context["held"].spread] == [1, *[0] * 22, 149]
    assert "Release all" not in page.text


def test_all_are_released_only_by_typing_the_count_that_was_shown(brake, sign_in):
    operator, form = sign_in("operator"), {"shown": 150, "note": "Checked"}
    assert "To release all, type 150." in told(operator, f"{brake}release/", form | {"count": 15})
    assert 'id="release-note" name="note" value="Checked"' in operator.get(brake).text
    told(operator, f"{brake}release/", form | {"count": "150"}), serve()
    assert voided() == 150
    [released] = operator.get("/audit/", {"kind": "brake released"}).context["events"].rows
    assert released.record_ref == f"#{released.record_id} checkout.void_elapsed_orders"


def test_keeping_it_stopped_says_who_and_why(brake, sign_in):
    told(sign_in("operator"), f"{brake}keep-stopped/", {"note": "A bad import"}), run()
    assert ("is keeping it stopped: “A bad import”" in sign_in().get(brake).text, voided()) == (
        True,
        0,
    )


def test_a_runs_page_lists_and_exports_exactly_what_it_changed(brake, sign_in):
    operator = sign_in("operator")
    told(operator, f"{brake}release/", {"count": 100, "note": "A trial"}), serve()
    trial = Run.objects.last()
    load(order("other", lines=[], workspace="bolt")), run()
    assert operator.get(trial.get_absolute_url()).context["count"] == 100
    exported = b"".join(operator.get("/audit/export/", {"run": trial.pk})).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(exported)))
    assert [(row["kind"], row["record_ref"]) for row in rows] == [
        ("order.voided", ref) for ref in ["'=first", *(f"o{n}" for n in range(99))]
    ]
    assert sign_in("admin", workspace="bolt").get(trial.get_absolute_url()).status_code == 404


def arrive(count):
    """They are older than any that was reviewed, and a run finds them."""
    load(*(order(f"unseen{n}", -9000, lines=[], total="900") for n in range(count))), run()


def release_all(client, brake, page):
    shown = {"shown": 150, "count": 150, "through": page.context["through"], "note": "Checked"}
    return told(client, f"{brake}release/", shown)


def test_release_all_takes_exactly_the_set_that_was_shown(brake, sign_in):
    page = (operator := sign_in("operator")).get(brake)
    arrive(50), release_all(operator, brake, page), serve()
    left = Order.objects.filter(status="pending").values_list("ref", flat=True)
    assert (voided(), set(left)) == (150, {f"unseen{n}" for n in range(50)})
    assert [each.payload["held"] for each in open_exceptions(kind="brake_held")] == [50]


def test_then_the_brake_lifts_for_arrivals_that_are_ordinary(brake, sign_in):
    page = (operator := sign_in("operator")).get(brake)
    arrive(3), release_all(operator, brake, page), serve()
    assert (voided(), open_exceptions(kind="brake_held"), Held.objects.count()) == (153, [], 0)


def test_one_that_is_paid_meanwhile_is_simply_left_out(brake, sign_in):
    page = (operator := sign_in("operator")).get(brake)
    load(order("o1", lines=[], payments=[payment()]))
    assert "Released 149 records" in release_all(operator, brake, page)


def test_the_set_can_be_paged_through_and_exported_whatever_arrives(brake, sign_in):
    viewer = sign_in("viewer")
    frozen = {"through": viewer.get(brake).context["through"]}
    arrive(5)
    shown = [viewer.get(brake, frozen | {"page": n}) for n in (1, 2, 3)]
    refs = [record.ref for page in shown for record, _ in page.context["rows"]]
    assert refs == ["=first", *(f"o{n}" for n in range(149))]
    assert "5 more have fallen due since" in shown[0].text
    exported = b"".join(viewer.get(f"{brake}held.csv", frozen)).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(exported)))
    assert ([row["ref"] for row in rows], rows[0]["value"]) == (["'=first", *refs[1:]], "$40.00")
    assert sign_in("admin", workspace="bolt").get(f"{brake}held.csv").status_code == 404


def test_the_keepers_words_are_not_anybodys_latest_note(brake, sign_in):
    other = sign_in("admin")
    told(other, f"{brake}assign/", {"owner": ""}), told(other, f"{brake}note/", {"note": "Lunch"})
    assert "keeping it stopped" not in other.get(brake).text
    told(sign_in("operator"), f"{brake}keep-stopped/", {"note": "A bad import"})
    told(other, f"{brake}note/", {"note": "Looks fine"})
    assert "is keeping it stopped: “A bad import”" in other.get(brake).text


def test_only_runs_that_took_released_records_are_linked(brake, sign_in):
    operator = sign_in("operator")
    told(operator, f"{brake}release/", {"count": 100, "note": "A trial"}), serve()
    trial = Run.objects.last()
    load(order("found", 60, lines=[]), order("other", lines=[], workspace="bolt"))
    later = run()["void_elapsed_orders"].run
    events.record_one(Order.objects.get(ref="found"), "order.confirmed", Context(now(), run=later))
    assert operator.get(brake).context["trial_runs"] == [trial.pk]


def test_a_cause_counts_the_records_that_are_held(brake, sign_in):
    [summary] = sign_in().get("/causes/").context["summaries"]
    assert summary.figures.count == 150


def test_a_snoozed_brake_stays_in_the_verdict_and_the_snooze_can_be_ended(brake, sign_in):
    operator = sign_in("operator")
    told(operator, f"{brake}snooze/", {"hours": 24})
    assert "and holds 150 records" in operator.get("/").text
    assert f'action="{brake}unsnooze/"' in operator.get(brake).text
