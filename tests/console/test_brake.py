import csv
import io

import pytest

from commerce.models import Order
from sweeps.models import Run
from tests.support.product import load, run, serve, told, tune
from tests.support.records import order
from tests.support.tickets import open_exceptions


@pytest.fixture
def brake():
    """It holds 150 orders, of which the first is a day older than the rest."""
    tune("checkout.void_elapsed_orders", brake_floor=10)
    load(order("=first", -1440, lines=[]), *(order(f"o{n}", lines=[]) for n in range(149)))
    run()
    return open_exceptions(kind="brake_held")[0].get_absolute_url()


def voided():
    return Order.objects.filter(status="void").count()


def test_the_page_shows_the_count_against_normal_the_value_the_spread_and_samples(brake, sign_in):
    page = sign_in("viewer").get(brake)
    assert all(
        fact in page.text
        for fact in ("<b>150</b>", "this is 15", "$6,000.00", ">=first<", ">o148<")
    )
    assert [band.count for band in page.context["held"].spread] == [1, *[0] * 22, 149]
    assert "Release all" not in page.text


def test_all_are_released_only_by_typing_the_count_that_was_shown(brake, sign_in):
    operator, form = sign_in("operator"), {"shown": 150, "note": "Checked"}
    assert "To release all, type 150." in told(operator, f"{brake}release/", form | {"count": 15})
    assert 'id="release-note" name="note" value="Checked"' in operator.get(brake).text
    load(order("later", lines=[]))
    told(operator, f"{brake}release/", form | {"count": "150"}), serve()
    assert (voided(), Order.objects.get(ref="later").status) == (150, "pending")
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
