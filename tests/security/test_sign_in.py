"""Guessing passwords is slow, and shuts out nobody but the guesser.

The addresses here are only text in a request's headers. Nothing connects to them.
"""

from ipaddress import ip_network

import pytest
from axes.models import AccessAttempt, AccessLog
from django.contrib.auth.models import User

from sweepconsole import proxy
from tests.support.product import ApplicationClient, manage

RIGHT = "the right password"
STRANGER, OWNER = "2.0.0.1", "2.0.0.2"


@pytest.fixture(autouse=True)
def ada(settings):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    return User.objects.create_superuser("ada", password=RIGHT)


def attempt(password="wrong", username="ada", *, at=STRANGER, path="/accounts/login/", **more):
    form = {"username": username, "password": password}
    return ApplicationClient().post(path, form, HTTP_X_FORWARDED_FOR=at, **more)


def statuses(count, *arguments, **options):
    return [attempt(*arguments, **options).status_code for _ in range(count)]


def test_five_wrong_passwords_on_either_page_lock_both_for_a_quarter_of_an_hour(travel):
    assert statuses(2) + statuses(3, path="/admin/login/") == [200, 200, 200, 200, 429]
    travel(minutes=11)
    for path in ("/accounts/login/", "/admin/login/"):
        refused = attempt(RIGHT, path=path)
        assert (refused.status_code, "sessionid" in refused.cookies) == (429, False)
        assert "Try again in 4 minutes" in refused.text
        assert 180 < int(refused["Retry-After"]) <= 240
    travel(minutes=4)  # The refused tries have not made it longer.
    assert attempt(RIGHT).status_code == 302
    assert (AccessAttempt.objects.count(), AccessLog.objects.count()) == (0, 0)


@pytest.mark.parametrize("where", ["admin", "changepassword"])
def test_a_password_set_by_an_administrator_lifts_the_lock(ada, sign_in, monkeypatch, where):
    assert statuses(5)[-1] == 429
    ada.save()
    assert attempt(RIGHT).status_code == 429
    new = "sixteen-teapots"
    if where == "admin":
        sign_in().post(f"/admin/auth/user/{ada.pk}/password/", {"password1": new, "password2": new})
    else:
        monkeypatch.setattr("getpass.getpass", lambda prompt: new)
        manage("changepassword", "ada")
    assert attempt(new).status_code == 302


@pytest.mark.sqlite
def test_a_forged_header_does_not_dodge_the_lock_and_the_owner_still_gets_in():
    forged = [
        attempt(at=f"2.0.1.{n}, {STRANGER}", HTTP_USER_AGENT=f"browser {n}") for n in range(5)
    ]
    direct = [attempt(at=f"2.0.1.{n}", REMOTE_ADDR="2.0.0.3") for n in range(5)]
    one_subscriber = [attempt(at=f"2a00:1::{n}") for n in range(5)]
    assert {each[-1].status_code for each in (forged, direct, one_subscriber)} == {429}
    assert attempt(RIGHT, at=OWNER).status_code == 302
    assert attempt(RIGHT).status_code == 429


@pytest.mark.sqlite
def test_an_unknown_username_is_answered_like_a_known_one():
    assert statuses(5, username="nobody") == statuses(5)


@pytest.mark.sqlite
@pytest.mark.parametrize(("address", "then"), [(STRANGER, 429), ("10.0.0.1", 302)])
def test_trying_many_usernames_locks_an_address_unless_it_may_be_a_proxys(address, then, travel):
    for number in range(30):
        if number == 29:  # An account of their own does not wipe the slate.
            assert attempt(RIGHT, at=address).status_code == 302
        attempt(username=f"guess-{number}", at=address)
    assert attempt(RIGHT, at=address).status_code == then
    assert attempt(RIGHT, at=OWNER).status_code == 302
    travel(minutes=15)
    attempt(at=OWNER)
    assert AccessAttempt.objects.count() == 1


def test_a_command_lifts_a_lock():
    statuses(5)
    assert manage("axes_reset").code == 0
    assert attempt(RIGHT).status_code == 302


def test_odd_input_is_refused_without_an_error_and_no_password_is_kept(caplog):
    for username in ("a\0b", "x" * 5000, "\N{SNOWMAN}\n<b>", "typed here by mistake"):
        assert attempt("hunter2\N{SNOWMAN}", username, at="[::1, unknown").status_code == 200
    kept = str(list(AccessAttempt.objects.values_list("post_data"))) + caplog.text
    assert ("127.0.0.1" in kept, "hunter2" in kept, "by mistake" in kept) == (True, False, False)


@pytest.mark.sqlite
def test_the_client_is_the_last_address_that_a_trusted_proxy_vouches_for(rf, settings):
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/24")]
    cases = {
        ("10.0.0.1", ""): "10.0.0.1",
        ("10.0.1.1", "2.0.0.1"): "10.0.1.1",
        ("10.0.0.1", "2.0.0.9, 2.0.0.1, 10.0.0.2"): "2.0.0.1",
        ("::ffff:10.0.0.1", "2.0.0.1:443"): "2.0.0.1",
        ("10.0.0.1", "[2a00::1]:443"): "2a00::1",
        ("10.0.0.1", "2.0.0.9, unknown"): "10.0.0.1",
        ("", "2.0.0.1"): "None",
    }
    assert cases == {
        (peer, chain): str(
            proxy.client_address(rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=chain))
        )
        for peer, chain in cases
    }
