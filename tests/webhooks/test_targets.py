"""Names are answered by a stub, and nothing but the test's own loopback server is ever called."""

import ssl

import pytest
import trustme
from django.core.exceptions import ImproperlyConfigured

from sweeps import transport
from sweeps.models import Webhook
from sweeps.problems import Problem
from sweeps.webhooks import targets
from tests.support.api import endpoint
from tests.support.receiver import Receiver
from tests.support.webhooks import expire, heard, send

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
    names["shop.test"] = ["127.0.0.1", "127.0.0.1"]
    endpoint(f"http://shop.test:{receiver.server_port}/")
    expire()

    def refuse_once(*arguments, **options):
        patch.undo()
        raise transport.Unreachable

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transport.Transport, "send", refuse_once)
        send()
    assert heard(receiver) == ["g1"]
