"""Changing a password or an address, and resetting a password by email."""

import re
import threading

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User

from tests.support.product import ApplicationClient

OLD, NEW = "the old password", "a quite new password"
CHOSEN = {"new_password1": NEW, "new_password2": NEW}
PUBLIC = "https://sweeps.example.com"


@pytest.fixture(autouse=True)
def ada(settings):
    settings.SWEEPS_PUBLIC_URL = PUBLIC
    return User.objects.create_user("ada", "ada@example.com", OLD, is_staff=True)


def signed_in(password=OLD):
    client = ApplicationClient()
    client.post("/accounts/login/", {"username": "ada", "password": password})
    return client


def is_in(client):
    return client.get("/accounts/password/").status_code == 200


def post(address="ada@example.com", **headers):
    return ApplicationClient().post("/accounts/reset/", {"email": address}, headers=headers)


def finish_sending():
    for thread in threading.enumerate():
        if thread.name == "reset-mail":
            thread.join(60)


def ask(*address, **headers):
    response = post(*address, **headers)
    finish_sending()
    return response.status_code, response.url


def links(smtp):
    return [re.search(rf"^{PUBLIC}(/\S+)", each.text, re.M)[1] for each in smtp.take()]


def works(link):
    return "Choose a new password</h1>" in ApplicationClient().get(link, follow=True).text


def test_changing_a_password_takes_the_current_one_and_ends_other_sign_ins():
    here, elsewhere = signed_in(), signed_in()
    assert 'href="/accounts/password/"' in here.get("/").text
    refusals = {
        "not your current password": CHOSEN | {"password": "wrong"},
        "too common": {"password": OLD, "new_password1": "password", "new_password2": "password"},
        "didn\N{RIGHT SINGLE QUOTATION MARK}t match": CHOSEN
        | {"password": OLD, "new_password2": "x"},
    }
    for cause, form in refusals.items():
        assert cause in here.post("/accounts/password/", form).text
    assert is_in(elsewhere)
    done = here.post("/accounts/password/", CHOSEN | {"password": OLD}, follow=True)
    assert "Your password is changed" in done.text
    assert [*map(is_in, (here, elsewhere, signed_in(), signed_in(NEW)))] == [
        True,
        False,
        False,
        True,
    ]


def test_a_stolen_session_cannot_guess_the_current_password_for_long():
    client, form = signed_in(), CHOSEN | {"email": "thief@example.com", "password": "wrong"}
    paths = ["/accounts/password/", "/accounts/email/"] * 3
    assert [client.post(path, form).status_code for path in paths] == [200] * 4 + [429] * 2
    assert client.post("/accounts/email/", form | {"password": OLD}).status_code == 429
    assert client.post("/admin/password_change/", form).url == "/accounts/password/"
    assert User.objects.get().email == "ada@example.com"
    assert NEW not in AccessAttempt.objects.get().post_data


def test_a_link_names_the_public_address_works_once_and_gets_past_a_lock(smtp):
    elsewhere = signed_in()
    assert not any(is_in(signed_in(each)) for each in [*"wrong", OLD])
    ask("ADA@example.com", Host="localhost", **{"X-Forwarded-Host": "other.test"})
    [link], client = links(smtp), ApplicationClient()
    done = client.post(client.get(link).url, CHOSEN, follow=True)
    assert "Your password is changed" in done.text
    assert [*map(is_in, (client, elsewhere, signed_in(NEW)))] == [True, False, True]
    assert not works(link)
    ask()  # The spent link does not hold back the next.
    assert [*map(works, links(smtp))] == [True]


@pytest.mark.sqlite
def test_the_answer_is_the_same_for_any_address_and_does_not_wait_for_the_mail(smtp):
    User.objects.create_user("gone", "gone@example.com", OLD, is_active=False)
    answered = threading.Event()
    smtp.on_data = lambda server: None if answered.wait(60) else "451 The page waited for me"
    answers = [post(f"{name}@example.com") for name in ("ada", "gone", "nobody")]
    answered.set(), finish_sending()
    assert {(each.status_code, each.url, each.text) for each in answers} == {
        (302, "/accounts/reset/?asked", "")
    }
    assert smtp.told() == ["ada"]


def test_a_flood_of_requests_sends_one_link_an_hour_and_one_always_works(smtp, travel):
    answers = [post() for _ in range(12)]
    finish_sending()
    assert all(each.status_code == 302 or "Try again in a minute" in each.text for each in answers)
    travel(minutes=59), ask()
    [first] = links(smtp)
    travel(minutes=2), ask(), ask()
    [second] = links(smtp)
    assert works(first)
    travel(minutes=60)
    assert (works(first), works(second)) == (False, True)


@pytest.mark.sqlite
def test_a_mail_server_that_is_down_is_logged_and_soon_tried_again(smtp, travel, caplog):
    smtp.stop()
    assert ask() == ask("nobody@example.com")
    assert "No password reset link was sent to ada. Could not talk" in caplog.text
    smtp.start(), travel(minutes=1), ask()
    assert smtp.told() == ["ada"]


@pytest.mark.sqlite
def test_a_person_sets_their_own_address_which_ends_links_to_the_old_one(smtp):
    client = signed_in()
    ask()
    [old] = links(smtp)
    client.post("/accounts/email/", {"email": "lovelace@example.com", "password": OLD})
    ask(), ask("lovelace@example.com")
    assert (works(old), smtp.told()) == (False, ["lovelace"])


@pytest.mark.sqlite
def test_without_email_or_a_public_address_the_page_says_what_to_do(settings, configure, tmp_path):
    assert re.search("EMAIL_URL.*manage.py changepassword", post().text, re.S)
    configure(EMAIL_URL=tmp_path.as_uri())
    settings.SWEEPS_PUBLIC_URL = ""
    assert re.search("SWEEPCONSOLE_URL.*manage.py changepassword", post().text, re.S)


def test_a_made_up_link_says_that_it_does_not_work():
    for who in ("MQ", "!", "AA", "OTk5" * 20):
        assert "no longer works" in ApplicationClient().get(f"/accounts/reset/{who}/x-y/").text
