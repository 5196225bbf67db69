"""Names are answered by a stub, and nothing but the test's own loopback server is ever called."""

import socket
import ssl
from ipaddress import ip_address

import pytest
import trustme
from django.core.exceptions import ImproperlyConfigured

from sweeps.http import targets, transport
from sweeps.models import Webhook
from sweeps.problems import Problem
from tests.support.api import endpoint
from tests.support.servers.receiver import Receiver
from tests.support.webhooks import expire, heard, send, states

PRIVATE = (
    "127.0.0.1 10.0.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1"
)
WRAPPED = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 ::10.0.0.1"


@pytest.fixture
def names(monkeypatch):
    known = {}
    monkeypatch.setattr(targets, "resolve", known.__getitem__)
    return known


def test_a_name_with_any_private_address_is_refused(names):
    names["shop.test"] = ["1.2.3.4", "2600::1"]
    targets.check("https://shop.test/hook")
    for address in f"{PRIVATE} {WRAPPED}".split():
        names["shop.test"] = ["1.2.3.4", address]
        with pytest.raises(Problem, match="private address"):
            targets.check("https://shop.test/hook")


@pytest.mark.sqlite
def test_only_public_addresses_are_allowed_however_they_are_wrapped():
    def spellings(plain):
        halves = "{:02x}{:02x}:{:02x}{:02x}".format(*ip_address(plain).packed)
        return [plain, f"::ffff:{plain}", f"64:ff9b::{plain}", f"2002:{halves}::1"]

    def allowed(addresses):
        return [each for each in addresses if targets.is_allowed(ip_address(each))]

    inner = "127.9.9.9 172.31.0.1 169.254.0.1 192.0.0.9 198.18.0.1 255.255.255.255 168.63.129.16"
    others = "::ffff:0:a00:1 64:ff9b:1::a00:1 64:ff9b::1:a00:1 2001:0:a00:1:: fec0::1 fe80::1%2"
    private = [each for plain in inner.split() for each in spellings(plain)]
    assert allowed([*private, *others.split(), "ff0e::1", "4000::1"]) == []
    assert allowed(public := [*spellings("1.2.3.4"), "2600::1"]) == public


@pytest.fixture
def answers(monkeypatch):
    """The answers to give for any name, in turn. Numbers are read by the system, without DNS."""
    waiting, system = [], socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, *_, **__):
        number = waiting.pop(0) if host.endswith(".test") else host
        return system(number, port, family, type, flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return waiting


@pytest.mark.sqlite
def test_no_spelling_of_loopback_is_saved_or_called(answers, receiver):
    hosts = ["127.1", "2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "[::ffff:7f00:1]"]
    for url in (f"http://{host}:{receiver.server_port}/" for host in hosts):
        with pytest.raises(Problem, match="private address"):
            targets.check(url)
        endpoint(url)
    expire(), send()
    assert (receiver.requests, states()) == ([], [("pending", 1)] * len(hosts))


@pytest.mark.sqlite
@pytest.mark.parametrize("detour", ["second answer", "redirect", "proxy"])
def test_nothing_leads_from_a_checked_address_to_another(detour, answers, receiver, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    forbidden = f"http://127.0.0.2:{receiver.server_port}/"
    answers += ["127.0.0.1", "127.0.0.2" if detour == "second answer" else "127.0.0.1"]
    if detour == "redirect":
        receiver.answer = lambda body: (307, {"Location": forbidden})
    if detour == "proxy":
        configure(http_proxy=forbidden, no_proxy="")
    endpoint(f"http://shop.test:{receiver.server_port}/")
    with socket.create_server(("127.0.0.2", receiver.server_port)) as other:
        expire(), send()
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert len(receiver.requests) == 1


@pytest.mark.sqlite
def test_a_name_with_an_allowed_and_a_private_address_is_called_at_neither(
    names, receiver, configure
):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    names["shop.test"] = ["127.0.0.1"] * 4 + ["127.0.0.2"]
    endpoint(f"http://shop.test:{receiver.server_port}/")
    expire(), send()
    assert (receiver.requests, "private address" in Webhook.objects.get().answer) == ([], True)


def test_what_is_not_a_plain_web_address_is_refused(names):
    for url in (
        "ftp://a.test",
        "a.test",
        "http://",
        "http://a b/",
        "http://u:p@a.test",
        "http://a:x/",
        "http://[/",
    ):
        with pytest.raises(Problem, match=r"Write an address|Leave the user"):
            targets.check(url)


def test_a_name_that_has_turned_private_since_it_was_saved_is_not_called(names, receiver):
    endpoint(f"http://shop.test:{receiver.server_port}/")
    names["shop.test"] = ["127.0.0.1"]
    expire(), send()
    assert (receiver.requests, "private address" in Webhook.objects.get().answer) == ([], True)


def test_it_connects_to_the_checked_address_and_verifies_the_name(names, configure, monkeypatch):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8")
    authority, ours = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(ours)
    monkeypatch.setattr(transport, "_certificates", lambda: ours)
    theirs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("shop.test").configure_cert(theirs)
    with Receiver(theirs) as receiver:
        for name in ("shop.test", "impostor.test"):
            names[name] = ["127.0.0.1"]
            endpoint(f"https://{name}:{receiver.server_port}/")
        expire(), send()
        receiver.shutdown()
    [(_, headers)] = receiver.requests
    assert (heard(receiver), headers["Host"]) == (["g1"], f"shop.test:{receiver.server_port}")
    assert "Hostname mismatch" in Webhook.objects.get(status="pending").answer


def test_a_wrong_network_is_named(configure):
    with pytest.raises(ImproperlyConfigured, match=r"WEBHOOK_ALLOWED_NETWORKS.*'yes'"):
        configure(WEBHOOK_ALLOWED_NETWORKS="yes")


def test_a_names_next_address_is_tried_when_the_first_takes_no_connection(
    names, receiver, configure
):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8")
    names["shop.test"] = ["127.0.0.2", "127.0.0.1"]
    endpoint(f"http://shop.test:{receiver.server_port}/")
    expire(), send()
    assert heard(receiver) == ["g1"]
