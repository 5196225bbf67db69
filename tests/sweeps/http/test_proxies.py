"""The only proxy that is ever called is the test's own loopback server."""

import os
import ssl
import subprocess
import sys
from base64 import b64encode
from contextlib import closing

import httpx
import pytest
import trustme
from django.core.management import call_command
from django.core.management.base import SystemCheckError

from sweeps import checks
from sweeps.http import proxies, transport
from sweeps.http.transport import Transport, Unreachable
from sweeps.outcomes import Unavailable
from tests.support.servers.scripted import Scripted, answer_ok

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def post(url, timeout=30):
    with closing(Transport("Shop", url, timeout)) as shop:
        return shop.send("POST", url, {}, "{}")


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_request_goes_through_the_proxy_with_its_password(variable, monkeypatch):
    with Scripted(answer_ok) as proxy:
        monkeypatch.setenv(variable, f"ann:p%40ss@127.0.0.1:{proxy.port}")
        assert post("http://shop.test/orders").status == 200
    [request] = proxy.requests
    assert request[0] == "POST http://shop.test/orders HTTP/1.1"
    assert f"Proxy-Authorization: Basic {b64encode(b'ann:p@ss').decode()}" in request


def test_loopback_is_called_directly(monkeypatch):
    with Scripted(answer_ok) as proxy, Scripted(answer_ok) as shop:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        post(shop.url)
    assert (proxy.connections, shop.connections) == (0, 1)


def test_the_deadline_holds_inside_a_tunnel(monkeypatch):
    authority, ours = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(ours)
    monkeypatch.setattr(transport, "_certificates", lambda: ours)
    theirs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("shop.test").configure_cert(theirs)

    def tunnel_and_dribble(peer):
        peer.read_request()
        peer.send(b"HTTP/1.1 200 OK\r\n\r\n")
        peer.start_tls(theirs)
        peer.read_request()
        peer.send(b"HTTP/1.1 200 OK\r\nName: ")
        for _ in range(500):
            peer.pause(0.02)
            peer.send(b"a")
        peer.connection.close()

    with Scripted(tunnel_and_dribble) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        with pytest.raises(Unavailable, match="within 1 seconds"):
            post("https://shop.test/", timeout=1)
    assert [each[0].split()[:2] for each in proxy.requests] == [
        ["CONNECT", "shop.test:443"],
        ["POST", "/"],
    ]


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("a.test, Shop.test", "http://shop.test https://eu.shop.test", "http://myshop.test"),
        (".shop.test", "http://eu.shop.test", "http://myshop.test"),
        ("shop.test:8443", "https://shop.test:8443", "http://shop.test"),
        ("10.1.2.3", "http://10.1.2.3:81", "http://11.0.0.1 http://a.test"),
        ("*", "http://shop.test", ""),
    ],
)
def test_no_proxy_exempts_what_it_lists(no_proxy, direct, proxied, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    urls = f"{direct} {proxied}".split()
    assert [url for url in urls if proxies.proxy_for(httpx.URL(url))] == proxied.split()
    assert checks.check_proxies() == []


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("HTTP_PROXY", "http://ann:hunter2@proxy.test:port", "must be an address"),
        ("HTTP_PROXY", "http://ann:hunter2/x@proxy.test", "percent-encoded"),
        ("HTTP_PROXY", "http://ann:hunter2@", "must be an address"),
        ("https_proxy", "ftp://ann:hunter2@proxy.test", "must be an address"),
        ("HTTPS_PROXY", "http://ann:hunter2@proxy.test:99999", "must be an address"),
        ("HTTPS_PROXY", "http://ann:hunter2@my proxy", "must be an address"),
        ("ALL_PROXY", "socks5://ann:hunter2@proxy.test", "pip install socksio"),
    ],
)
def test_an_unreadable_variable_stops_the_start_and_shows_no_password(
    variable, value, advice, monkeypatch
):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test:3128")
    monkeypatch.setenv(variable, value)
    with pytest.raises(SystemCheckError, match=rf"sweeps.E006\) {variable} .*{advice}") as raised:
        call_command("check", tag=[checks.CHECKS_TAG])
    assert "hunter2" not in str(raised.value)


def test_without_the_check_a_call_fails_with_the_same_advice(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "ftp://proxy.test")
    with pytest.raises(Unreachable, match="Shop cannot be reached: HTTP_PROXY must be"):
        post("http://shop.test/")


def test_with_no_proxy_set_the_checks_do_not_load_httpx():
    code = (
        "import sys, django; django.setup(); from sweeps import checks; checks.check_proxies();"
        " sys.exit('httpx' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"NO_PROXY": "a.test"}, check=True
    )
