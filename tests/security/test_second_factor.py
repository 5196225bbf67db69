"""Adding a second factor, signing in with it, requiring it, and losing it."""

import re

import pyotp
import pytest
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import Permission, User
from django.contrib.auth.tokens import default_token_generator
from django.test import override_settings
from django.utils.http import urlsafe_base64_encode

from sweepconsole.accounts import factors
from sweeps.models import Event, Workspace
from tests.support.factors import (
    FACTORS,
    PASSWORD,
    PROVE,
    add_app,
    is_in,
    next_code,
    person,
    recovery_codes,
    stored,
    with_code,
    with_password,
)
from tests.support.product import ApplicationClient, export, in_thread, manage, told

ACME = "/settings/workspaces/acme/"
NEW_KEY = "another key, which is long enough to be a real one 0123456789"


@pytest.fixture
def ada():
    """The browser of acme's admin, who has an `app`."""
    user, client = person(is_staff=True), with_password()
    client.user, client.app = user, add_app(client)
    return client


def invite(admin):
    page = admin.post(f"{ACME}members/", {"name": "Bo", "role": "viewer"}).text
    return re.search(r"/accounts/join/[\w-]+/", page)[0]


@pytest.mark.parametrize("path", ["/accounts/login/", "/admin/login/"])
def test_the_password_alone_opens_nothing_and_the_code_leads_on(ada, path):
    client = with_password(path=f"{path}?next=/admin/")
    assert (client.answer.url, is_in(client)) == (PROVE, False)
    assert client.get("/admin/").url == "/admin/login/?next=/admin/"
    assert "That is not right" in client.post(PROVE, {"code": "12345\N{SNOWMAN}"}).text
    code = next_code(ada.app)
    assert client.post(PROVE, {"code": f" {code[:3]} {code[3:]}"}).url == "/admin/"
    assert (client.get("/admin/").status_code, is_in(ada)) == (200, True)


def test_a_code_works_once_even_at_the_same_moment_and_a_stale_one_never(ada, travel):
    assert not is_in(with_code(ada.app.first))
    for code in (next_code(ada.app), ada.app.recovery[0]):
        clients = [with_password() for _ in range(3)]
        for wait in [in_thread(lambda c=c, x=code: c.post(PROVE, {"code": x})) for c in clients]:
            wait()
        assert sum(map(is_in, clients)) == 1
        travel(minutes=15)
    stale = ada.app.now()
    travel(seconds=61)
    assert not is_in(with_code(stale))
    assert "9 left" in ada.get(FACTORS).text


def test_guesses_are_limited_per_account_by_the_quarter_hour_and_the_day(ada, travel, caplog):
    for _ in range(4):
        guesser = with_password()
        answers = [guesser.post(PROVE, {"code": "guess"}).text for _ in range(6)]
        assert ["Too many wrong codes" in each for each in answers] == [False] * 5 + [True]
        assert not is_in(with_code(next_code(ada.app)))
        travel(minutes=15)
    assert "Too many wrong codes" in with_code(ada.app.now()).answer.text
    travel(days=1)
    assert is_in(with_code(ada.app.now()))
    assert caplog.text.count("A wrong code for ada came from 127.0.0.1") == 20


@pytest.mark.slow
def test_another_process_knows_the_spent_codes_and_the_wrong_ones(ada, installation):
    script = (
        "from django.test import Client; c = Client(HTTP_HOST='localhost')\n"
        f"c.post('/accounts/login/', dict(username='ada', password={PASSWORD!r}))\n"
        f"for code in ['{ada.app.first}', '{ada.app.recovery[0]}']:\n"
        f"    print(c.post('{PROVE}', dict(code=code)).text)"
    )
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.PBKDF2PasswordHasher"]):
        ada.user.set_password(PASSWORD), ada.user.save()
        guesser = with_password()
    for _ in range(4):
        guesser.post(PROVE, {"code": "guess"})
    said = installation.manage("shell", "-c", script).out
    assert re.findall("used already|Too many", said) == ["used already", "Too many"]


def test_a_change_of_factors_ends_the_other_sessions_and_no_login_skips_the_code():
    user = person()
    here, earlier = with_password(), with_password()
    app = add_app(here)
    skipped = ApplicationClient()
    skipped.force_login(user)
    later = with_code(next_code(app))
    assert [*map(is_in, (here, earlier, skipped, later))] == [True, False, False, True]
    assert "is removed" in here.post(f"{FACTORS}app/remove/", follow=True).text
    assert [*map(is_in, (here, later, with_password()))] == [True, False, True]
    assert not Authenticator.objects.exists()
    audited = Event.objects.filter(kind__contains="second_factor").order_by("pk")
    assert [(each.kind, each.actor) for each in audited] == [
        ("member.second_factor_added", "ada"),
        ("member.second_factor_removed", "ada"),
    ]


@pytest.mark.sqlite
def test_a_reset_link_changes_the_password_but_still_asks_for_the_code(ada):
    user, new = User.objects.get(), "a quite new password"
    link = f"{urlsafe_base64_encode(b'%d' % user.pk)}/{default_token_generator.make_token(user)}"
    form = ada.get(f"/accounts/reset/{link}/").url
    assert link.partition("/")[2] not in stored()
    done = ada.post(form, {"new_password1": new, "new_password2": new})
    assert (done.url, is_in(ada)) == (PROVE, False)
    ada.post(PROVE, {"code": next_code(ada.app)})
    assert is_in(ada)


def test_an_older_session_confirms_before_any_change_and_cannot_guess_for_long(ada, travel):
    travel(minutes=6)
    for path in ("app/remove/", "passkeys/add/", "codes/replace/"):
        assert ada.post(FACTORS + path).url.startswith("/accounts/confirm/?next=")
    assert Authenticator.objects.count() == 2
    guesses = [ada.post("/accounts/confirm/", {"password": "wrong"}) for _ in range(5)]
    assert [each.status_code for each in guesses] == [200] * 4 + [429]
    form = {"code": ada.app.now(), "next": f"{FACTORS}codes/replace/"}
    codes = recovery_codes(ada.post("/accounts/confirm/code/", form, follow=True))
    travel(minutes=15)
    assert [is_in(with_code(each[0])) for each in (ada.app.recovery, codes)] == [False, True]


def test_no_secret_or_code_is_stored_logged_exported_or_shown_again(sign_in, caplog):
    caplog.set_level("DEBUG")
    person()
    ada = with_password()
    pending = re.search(r'id="key"[^>]*>(\w+)', ada.get(f"{FACTORS}app/add/").text)[1]
    assert pending not in stored()
    app = add_app(ada)
    with_code(app.recovery[0]), with_code(app.recovery[0])
    seed = Authenticator.objects.get(type="recovery_codes").data["seed"]
    pages = [ada.get(FACTORS + path, follow=True) for path in ("", "codes/", "app/add/")]
    assert "shown only once" in pages[1].text
    assert sign_in().get("/admin/mfa/authenticator/").status_code == 404
    found = stored() + caplog.text + str(export()) + "".join(each.text for each in pages)
    secrets = [app.secret, factors.Secret(seed).reveal(), PASSWORD, *app.recovery]
    assert [each for each in secrets if each in found] == []


def test_requiring_it_leads_open_sessions_and_newcomers_to_add_one(ada, sign_in):
    member, elsewhere, other_admin = sign_in("viewer"), sign_in("admin", "bolt"), sign_in("admin")
    assert "of your own first" in told(other_admin, f"{ACME}second-factor/on/", {})
    assert member.get("/").status_code == 200
    assert "requires a second factor" in told(ada, f"{ACME}second-factor/on/", {})
    assert Event.objects.get(kind="workspace.changed").payload == {
        "requires_second_factor": [False, True]
    }
    assert ada.get(f"{ACME}members/").text.count("no second factor") == 2
    assert (member.get("/").url, elsewhere.get("/").status_code) == (FACTORS, 200)
    assert member.get("/", headers={"HX-Request": "true"}).status_code == 401

    newcomer = ApplicationClient()
    account = {"username": "bo", "password1": "sixteen-teapots", "password2": "sixteen-teapots"}
    for client in (newcomer, elsewhere):
        assert "requires a second factor" in client.post(invite(ada), account, follow=True).text
    add_app(newcomer)
    assert newcomer.get("/").status_code == 200
    newcomer.post(f"{FACTORS}app/remove/")
    assert newcomer.get("/").url == FACTORS
    told(ada, f"{ACME}second-factor/off/", {})
    assert member.get("/").status_code == 200


@pytest.mark.sqlite
def test_it_is_required_of_all_who_see_the_installation_and_not_of_tokens(sign_in, api):
    reader = sign_in("nobody")
    reader.user.user_permissions.add(Permission.objects.get(codename="view_sweepexception"))
    Workspace.objects.update(requires_second_factor=True)
    assert {each.get("/").url for each in (reader, sign_in("staff"), sign_in())} == {FACTORS}
    api.client.cookies = reader.cookies
    assert api.client.get("/api/v1/orders").status_code == 200


@pytest.mark.parametrize("where", ["admin", "command"])
def test_a_reset_signs_the_person_out_and_lets_them_start_again(ada, sign_in, where):
    guesser, staff = with_password(), sign_in("staff")
    for _ in range(5):
        guesser.post(PROVE, {"code": "lost"})
    form = {"action": "reset_second_factor", "_selected_action": ada.user.pk}
    if where == "admin":
        staff.user.user_permissions.add(Permission.objects.get(codename="change_user"))
        staff.post("/admin/auth/user/", form)
        assert is_in(ada)
        assert "of 1 user." in told(sign_in(), "/admin/auth/user/", form)
    else:
        assert manage("reset_second_factor", "nobody").code == 2
        assert "is signed out" in manage("reset_second_factor", "ada").out
        assert "has no second factor" in manage("reset_second_factor", "ada").out
    assert (is_in(ada), Event.objects.filter(kind="member.second_factor_reset").count()) == (
        False,
        1,
    )
    assert is_in(with_code(next_code(add_app(with_password()))))


def test_after_a_rotation_the_old_key_can_go(ada, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = NEW_KEY, [settings.SECRET_KEY]
    assert is_in(ada)
    assert "2 credentials" in manage("rotate_key").out
    settings.SECRET_KEY_FALLBACKS = []
    assert all(is_in(with_code(code)) for code in (next_code(ada.app), ada.app.recovery[0]))


@pytest.mark.sqlite
def test_a_lost_key_is_a_clear_error_that_lets_nobody_in_and_loses_nothing(ada, settings):
    old, settings.SECRET_KEY = settings.SECRET_KEY, NEW_KEY
    client = with_code(next_code(ada.app))
    assert (client.answer.status_code, is_in(client)) == (503, False)
    assert re.search("SECRET_KEY_FALLBACKS.*reset_second_factor", client.answer.text)
    ended = manage("rotate_key")
    assert (ended.code, (ended.out + ended.error).count("of ada, which reset_second")) == (1, 2)
    settings.SECRET_KEY_FALLBACKS = [old]
    assert is_in(with_code(next_code(ada.app)))


@pytest.mark.sqlite
def test_a_session_of_the_first_release_goes_on():
    user, client = person(), ApplicationClient()
    with override_settings(SESSION_SERIALIZER="django.contrib.sessions.serializers.JSONSerializer"):
        client.force_login(user)
        session = client.session
        del session["signed_in_at"]
        session.save()
    assert "_auth_user_id" in stored()
    assert client.get("/").status_code == 200
    assert client.get(f"{FACTORS}app/add/").url.startswith("/accounts/confirm/")


@pytest.mark.sqlite
def test_a_broken_passkey_answer_is_refused_without_an_error(ada):
    client = with_password()
    for credential in ("", "{", "[]", "7", '{"id": "x", "response": {}}'):
        assert (
            "not accepted" in ada.post(f"{FACTORS}passkeys/add/", {"credential": credential}).text
        )
        assert 'role="alert"' in client.post(PROVE, {"credential": credential}).text
    assert not is_in(client)


@pytest.mark.sqlite
def test_behind_a_proxy_a_passkey_belongs_to_the_public_host(ada, settings):
    assert "only over https" in ada.get(FACTORS).text
    settings.SWEEPS_PUBLIC_URL = "https://sweeps.example.com:8443"
    assert "Add a passkey" in ada.get(FACTORS).text
    assert '"id": "sweeps.example.com"' in ada.get(f"{FACTORS}passkeys/add/").text


@pytest.mark.sqlite
def test_a_code_that_expires_while_confirming_can_be_typed_again_for_the_same_key(travel):
    person()
    client, add = with_password(), f"{FACTORS}app/add/"
    app = pyotp.TOTP(re.search(r'id="key"[^>]*>(\w+)', client.get(add).text)[1])
    travel(minutes=6)
    confirm = client.post(add, {"code": app.now()}).url
    travel(minutes=2)
    page = client.post(confirm, {"password": PASSWORD}).text  # At the address of the confirmation.
    assert "That is not right" in page
    action = re.search(r'<form[^>]* action="([^"]+)"', page)[1]
    assert len(recovery_codes(client.post(action, {"code": app.now()}, follow=True))) == 10


def test_a_session_that_a_new_factor_ended_stays_ended_after_a_reset():
    person(), person("bo")
    idle, colleague = with_password(), with_password("bo")
    add_app(with_password())
    manage("reset_second_factor", "ada")
    assert (is_in(idle), is_in(colleague)) == (False, True)


@pytest.mark.sqlite
def test_a_second_click_on_add_leads_to_the_unseen_codes_and_not_to_removal():
    person()
    client, add = with_password(), f"{FACTORS}app/add/"
    app = pyotp.TOTP(re.search(r'id="key"[^>]*>(\w+)', client.get(add).text)[1])
    client.post(add, {"code": app.now()})
    assert "Show the codes" in client.post(add, {"code": app.now()}, follow=True).text
    assert len(recovery_codes(client.get(f"{FACTORS}codes/"))) == 10
    assert "10 left" in client.get(add, follow=True).text


@pytest.mark.sqlite
def test_a_recovery_code_says_how_many_are_left(ada):
    assert "recovery code" not in with_code(next_code(ada.app)).get("/").text
    assert "recovery code, and have 9 left" in with_code(ada.app.recovery[3]).get("/").text


@pytest.mark.sqlite
def test_a_member_who_opens_admin_is_told_why_it_asks_for_a_password(sign_in):
    assert "Only staff can open Admin" in sign_in("viewer").get("/admin/", follow=True).text
    assert "You are signed in" not in ApplicationClient().get("/admin/", follow=True).text
