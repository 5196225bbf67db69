"""The API over real HTTP, with real gunicorn."""

import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import httpx
import pytest

from commerce.models import Order
from sweeps.models import Schedule, SweepException
from tests.support.api import endpoint, new_order
from tests.support.product import eventually
from tests.support.records.commerce import assert_stock_is_conserved, counters, item
from tests.support.records.seeded import seed

HOW_TO = re.findall(r"^```python\n(.*?)```", Path("docs/storefront.md").read_text(), re.S | re.M)


def storefront(up, api, monkeypatch):
    """The how-to's functions, and its walk through a checkout."""
    monkeypatch.setenv("SWEEPCONSOLE_URL", up.url)
    monkeypatch.setenv("SWEEPCONSOLE_TOKEN", api.secret)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    calling, steps, walk, hearing = HOW_TO
    exec(calling + steps + hearing, shop := {})
    shop["api"].timeout = 60
    return shop, walk


def test_the_how_to_goes_from_cart_to_fulfilled_order(installation, sandbox, api, monkeypatch):
    installation.env |= sandbox.environment
    shop, walk = storefront(installation.up(), api, monkeypatch)
    exec(walk, shop)
    eventually(lambda: shop["api"].get("/orders/%231001").json()["status"] == "fulfilled")
    assert (sandbox.delivered, counters()) == (["#1001"], (8, 0))
    with pytest.raises(shop["Refused"], match="out_of_stock"):
        shop["open_cart"]("c-1002", [item(quantity=9)], shop["in_minutes"](30))


@pytest.mark.sqlite  # The other tests of webhooks run on both.
def test_an_abandoned_cart_brings_its_signed_webhook(installation, receiver, api, monkeypatch):
    installation.env["WEBHOOK_ALLOWED_NETWORKS"] = "127.0.0.1"
    Schedule.objects.create(sweep="deliveries", minutes=600)  # So only the change can send it.
    secret = endpoint(f"http://{receiver.address}/", "cart.abandoned").secret.reveal()
    monkeypatch.setenv("SWEEPCONSOLE_WEBHOOK_SECRET", secret)
    shop, _ = storefront(installation.up(), api, monkeypatch)
    shop["send"]("/stock", "count", sku="MUG", on_hand=10)
    shop["open_cart"]("c-1002", [item()], shop["in_minutes"](-1))
    eventually(lambda: installation.manage("sweep", "checkout").code == 0)

    [(body, headers)] = eventually(lambda: receiver.requests)
    assert (shop["receive"](body, headers), counters()) == (("cart.abandoned", "c-1002"), (10, 0))
    with pytest.raises(Exception, match="No matching signature"):
        shop["receive"](body.replace(b"c-1002", b"c-1003"), headers)


def test_fifty_buyers_get_the_last_ten_units_and_one_key_makes_one_order(installation, api):
    installation.env["GUNICORN_CMD_ARGS"] = "--threads 8"
    url = installation.up(command="serve").url
    for sku, count in (("MUG", 10), ("CUP", 50), ("JUG", 50)):
        api.post("/stock", sku=sku, on_hand=count)

    def at_once(requests):
        start = Barrier(len(requests))

        def send(request):
            start.wait()
            key, body = request
            headers = {"Authorization": f"Bearer {api.secret}", "Idempotency-Key": key}
            return client.post(f"{url}/api/v1/orders", json=body, headers=headers)

        with httpx.Client(trust_env=False, timeout=60) as client, ThreadPoolExecutor(50) as pool:
            return list(pool.map(send, requests))

    baskets = ([item("MUG"), item("CUP")], [item("CUP"), item("MUG")])
    answers = at_once([(f"k{n}", new_order(f"o{n}", lines=baskets[n % 2])) for n in range(50)])
    outcomes = Counter(each.json().get("code", each.status_code) for each in answers)
    assert (outcomes, counters(), counters("CUP")) == (
        {201: 10, "out_of_stock": 40},
        (10, 10),
        (50, 10),
    )

    answers = at_once([("one-key", new_order("once", lines=[item("JUG")]))] * 8)
    assert {each.json().get("code", each.status_code) for each in answers} - {"in_flight"} == {201}
    assert (Order.objects.count(), counters("JUG")) == (11, (50, 1))
    assert_stock_is_conserved()


@pytest.mark.postgresql  # Of the two, it refuses more.
def test_schemathesis_finds_no_error_and_no_mismatch(installation, api, tmp_path):
    """`SCHEMATHESIS` replaces the options that keep it short, such as with `-n 100`."""
    seed(api)
    up = installation.up(command="serve")
    options = os.environ.get("SCHEMATHESIS") or "--seed 1 -n 5 --phases coverage,fuzzing"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{up.url}/api/v1/openapi.json"]
    # No schema can say that a SKU must exist, so valid-looking requests may be refused.
    checks = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    env = {
        "SCHEMATHESIS_HOOKS": str(Path("tests/processes/schemathesis_hooks.py").absolute()),
        "EXCEPTION": str(SweepException.objects.get().pk),
        "no_proxy": "127.0.0.1",
    }
    done = subprocess.run(
        [*command, *checks, *options.split(), "-H", f"Authorization: Bearer {api.secret}"],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr + up.output()
    assert Order.objects.count() > 1  # It got past validation.
