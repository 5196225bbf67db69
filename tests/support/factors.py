"""A person with a password, who adds and uses an authenticator app through the pages."""

import re
import time

import pyotp
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core import signing

from tests.support.product import ApplicationClient
from tests.support.records.tickets import WorkspaceFactory

PASSWORD = "the right password"
FACTORS, PROVE = "/accounts/second-factor/", "/accounts/login/second-factor/"


def person(name="ada", role="admin", workspace="acme", **fields):
    user = User.objects.create_user(name, f"{name}@example.com", PASSWORD, **fields)
    if role:
        WorkspaceFactory(slug=workspace).memberships.create(user=user, role=role)
    return user


def with_password(name="ada", path="/accounts/login/"):
    """A new browser, after the first step of signing in."""
    client = ApplicationClient()
    client.answer = client.post(path, {"username": name, "password": PASSWORD})
    return client


def is_in(client):
    return client.get("/accounts/password/").status_code == 200


def add_app(client):
    """Returns the app, with its `recovery` codes. Its present code is spent."""
    page = client.get(f"{FACTORS}app/add/").text
    app = pyotp.TOTP(re.search(r'id="key"[^>]*>(\w+)', page)[1])
    app.first = app.now()
    done = client.post(f"{FACTORS}app/add/", {"code": app.first}, follow=True)
    app.recovery = recovery_codes(done)
    return app


def recovery_codes(response):
    return re.search(r'id="codes"[^>]*>([^<]+)', response.text)[1].split()


def next_code(app):
    return app.at(int(time.time()) + 30)


def with_code(code, name="ada"):
    client = with_password(name)
    client.answer = client.post(PROVE, {"code": code})
    return client


class _Unread:
    def loads(self, data):
        return data


def stored():
    """Every table as text, with the sessions unpacked as anybody can without the key."""
    salt = "django.contrib.sessions.SessionStore"
    packed = Session.objects.values_list("session_data", flat=True)
    sessions = [signing.loads(each, salt=salt, serializer=_Unread) for each in packed]
    return str([sessions, *(list(each._base_manager.values()) for each in apps.get_models())])
