import re

import pytest

from sweeps.models import SweepException
from tests.support.product import load, run
from tests.support.records.commerce import order
from tests.support.records.tickets import closing, open_exceptions, tickets


def listed(response):
    return re.findall(r"<strong>\w+ (\S+)</strong>", response.text)


def test_notices_and_closed_exceptions_stay_out_of_the_way(parked, sign_in):
    load(order("lapsed", lines=[]))
    run()
    client = sign_in()
    assert listed(client.get("/exceptions/")) == ["stuck-cart"]
    assert listed(client.get("/exceptions/?show=info")) == ["lapsed"]
    client.post(f"/exceptions/{parked.pk}/resolve/", {"note": "Done"})
    assert listed(client.get("/exceptions/")) == []
    assert listed(client.get("/exceptions/?show=closed")) == ["stuck-cart"]


def test_the_list_filters_and_pages(lab, sign_in):
    closing(lab, bad={t.ref for t in [*tickets(60, "a", "acme"), *tickets(1, "100%", "bolt")]})
    run(lab)
    client = sign_in()
    first = client.get("/exceptions/?workspace=acme")
    second = client.get("/exceptions/", {"workspace": "acme", "before": first.context["older"]})
    assert listed(first) + listed(second) == [f"a{n}" for n in reversed(range(60))]
    assert (first.context["count"], second.context["count"]) == (60, 60)
    assert client.get("/exceptions/", {"q": "a5"}).context["count"] == 11
    assert listed(client.get("/exceptions/", {"q": "%"})) == ["100%0"]
    cause = open_exceptions(record_ref="100%0")[0].cause_id
    assert listed(client.get("/exceptions/", {"cause": cause})) == ["100%0"]


@pytest.mark.parametrize("path", ["/exceptions/", "/stranded/"])
def test_a_garbled_address_still_shows_the_list(parked, sign_in, path):
    query = f"?show=x&before=x&cause={'9' * 30}&page=-1&q=%00"
    assert "stuck-cart" in sign_in().get(path + query).text


def test_htmx_gets_a_fragment_of_the_same_page(parked, sign_in):
    fragment = sign_in().get("/exceptions/", headers={"HX-Request": "true"})
    assert (listed(fragment), "<html" in fragment.text) == (["stuck-cart"], False)


@pytest.mark.sqlite
def test_an_exception_calls_its_record_what_the_console_does():
    labels = ("commerce.orderline", "removed.model")
    subjects = [SweepException(record_type=label, record_ref="x").subject for label in labels]
    assert subjects == ["Order line x", "Model x"]
