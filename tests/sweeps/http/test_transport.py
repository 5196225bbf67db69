import socket
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sweeps.http.transport import LARGEST_BODY, Transport, Unreachable
from sweeps.outcomes import BadAnswer, Unavailable
from tests.support.servers.scripted import OK, Scripted, answer_ok

pytestmark = pytest.mark.sqlite

LONG_ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n"
PATIENT = 30  # A timeout that no test should reach.


def post(url, timeout=PATIENT, content="{}", headers=None, **options):
    with closing(Transport("Shop", url, timeout)) as transport:
        return transport.send("POST", url, headers or {}, content, **options)


def dribbling(start):
    """Goes on for ten seconds, and then hangs up, which has another message than a timeout."""

    def script(peer):
        peer.send(start)
        for _ in range(500):
            peer.pause(0.02)
            peer.send(b"a")

    return script


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nName: ", LONG_ANSWER], ids=["head", "body"])
def test_an_answer_that_arrives_byte_by_byte_ends_at_the_deadline(start):
    expected = pytest.raises(Unavailable, match=r"^Shop did not answer within 0\.3 seconds\.$")
    with Scripted(dribbling(start)) as server, expected as raised:
        post(server.url, timeout=0.3)
    assert not isinstance(raised.value, Unreachable)


def test_a_tls_handshake_that_arrives_byte_by_byte_ends_at_the_deadline():
    long_record = b"\x16\x03\x03\x30\x00"
    with Scripted(dribbling(long_record)) as server, pytest.raises(Unreachable, match="within"):
        post(f"https://127.0.0.1:{server.port}", timeout=0.3)


def test_a_late_first_byte_buys_no_more_time():
    def stall(peer):
        peer.pause(1.3)
        peer.send(OK[:1])
        peer.pause(PATIENT)

    with Scripted(stall) as server:
        began = time.monotonic()
        with pytest.raises(Unavailable, match="within"):
            post(server.url, timeout=1.5)
        assert 1.5 <= time.monotonic() - began < 1.3 + 1.5


def test_a_request_that_is_read_slowly_ends_at_the_deadline():
    def read_slowly(peer):
        while peer.pause(0.05) and peer.rfile.read(250_000):
            pass

    with Scripted(read_slowly) as server:
        began = time.monotonic()
        with pytest.raises(Unavailable, match="within"):
            post(server.url, timeout=1, content="a" * 40_000_000)  # Eight seconds of reading.
        assert time.monotonic() - began < 5


def test_a_names_addresses_share_the_time(monkeypatch):
    waits = []

    def time_out(address, timeout, **_):
        waits.append(timeout)
        time.sleep(timeout)
        raise TimeoutError

    found = socket.getaddrinfo("127.0.0.1", 1, type=socket.SOCK_STREAM)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found * 3)
    monkeypatch.setattr(socket, "create_connection", time_out)
    with pytest.raises(Unreachable, match="within"):
        post("http://localhost:1", timeout=0.6)
    assert (len(waits) > 1, sum(waits) <= 0.6) == (True, True)


def test_the_request_after_a_timeout_has_its_own_time_and_its_own_answer():
    def stall_once(peer):
        if peer.server.connections == 1:
            peer.pause(PATIENT)
        answer_ok(peer)

    with Scripted(stall_once) as server, closing(Transport("Shop", server.url, 1)) as transport:
        with pytest.raises(Unavailable):
            transport.send("POST", server.url, {}, "{}")
        assert transport.send("POST", server.url, {}, "{}").text == "{}"


@pytest.mark.parametrize("success_has_body", [True, False])
def test_each_thread_needs_at_most_one_connection(success_has_body):
    def call(_):
        return transport.send("POST", server.url, {}, "{}", success_has_body=success_has_body)

    with (
        Scripted(answer_ok) as server,
        closing(Transport("Shop", server.url, PATIENT)) as transport,
        ThreadPoolExecutor(4) as pool,
    ):
        assert {reply.status for reply in pool.map(call, range(40))} == {200}
    assert server.connections <= 4


def test_a_success_stands_when_its_unwanted_body_never_ends():
    with Scripted(dribbling(LONG_ANSWER)) as server:
        began = time.monotonic()
        reply = post(server.url, success_has_body=False)
        assert (reply.status, reply.text, time.monotonic() - began < 5) == (200, "", True)


def test_reading_stops_just_past_the_size_limit():
    def flood(peer):
        peer.send(LONG_ANSWER)
        while True:
            peer.send(b"a" * 100_000)

    with Scripted(flood) as server:
        reply = post(server.url)
    assert len(reply.start) < 2 * LARGEST_BODY
    with pytest.raises(BadAnswer, match="more than 1,000,000 bytes"):
        _ = reply.text


def test_each_header_is_sent_once_and_a_password_in_the_url_signs_in():
    with Scripted(answer_ok) as server:
        given = {"user-agent": "Mine", "accept-encoding": "gzip"}
        post(f"http://ann:p%40ss@127.0.0.1:{server.port}/a b?c=1", content="é", headers=given)
    assert server.requests == [
        [
            "POST /a%20b?c=1 HTTP/1.1",
            f"Host: 127.0.0.1:{server.port}",
            "Accept: */*",
            "user-agent: Mine",
            "Accept-Encoding: identity",
            f"Authorization: Basic {b64encode(b'ann:p@ss').decode()}",
            "Content-Length: 2",
        ]
    ]
