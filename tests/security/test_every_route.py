"""Every route of the project, as each kind of caller. What to expect is in support/routes.py."""

import re
import runpy
from contextlib import contextmanager, nullcontext
from http.cookies import SimpleCookie
from types import ModuleType
from urllib.parse import urlsplit

import pytest
from django.contrib.messages import get_messages
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver, resolve

from sweepconsole import sso_settings
from sweeps.api.routes import Routes
from sweeps.models import Workspace
from sweeps.tenancy.access import Access
from tests.support import routes
from tests.support.api import Api
from tests.support.factors import FACTORS
from tests.support.product import ApplicationClient

FOR_OPERATORS = ("Traceback", ">Retry<", ">Retry…<", ">Run now<", ">Latest runs<", ">Release all<")
HARMLESS = '"django_session"|^INSERT.* "sweeps_(schedule|passsetting)"'
POLICY = {
    "default-src 'self'",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
}
REFUSED_BY_THE_POLICY = re.compile(
    r"""<(?:style|object|embed|base)\b
    | <script(?![^>]*\s(?:src=|type=.application/json))
    | <\w[^>]*\s(?:style|on\w+|hx-on[\w:-]*)=
    | <\w[^>]*\s(?:src=.(?:\w+:|//)|href=.javascript:)
    | <link[^>]*\shref=.(?:\w+:|//)""",
    re.VERBOSE,
)


@pytest.fixture
def site(settings, configure, receiver):
    """With every optional route switched on. Single sign-on has no provider behind it."""
    configure(METRICS_TOKEN="a-token-for-the-metrics", OIDC_ISSUER=f"http://{receiver.address}")
    configure(OIDC_CLIENT_ID="console", OIDC_CLIENT_SECRET=routes.FOREIGN)
    settings.SOCIALACCOUNT_PROVIDERS = sso_settings.providers()
    settings.STRIPE_WEBHOOK_SECRET, settings.DEMO = "whsec_test", True
    settings.ROOT_URLCONF = urlconf = ModuleType("urls")
    vars(urlconf).update(runpy.run_path("sweepconsole/urls.py"))
    return routes.populate()


@pytest.fixture
def caller(sign_in):
    def client(name):
        if name in ("anonymous", "token"):
            return Api().client if name == "token" else ApplicationClient()
        role, workspace = {"root": ("superuser", ""), "outsider": ("admin", "bolt")}.get(
            name.rstrip("+"), (name.rstrip("+"), "acme")
        )
        browser = sign_in(role, workspace, staff=name.endswith("+"))
        browser.user.set_password("known"), browser.user.save()
        browser.force_login(browser.user)
        return browser

    return client


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def send(client, method, route):
    """The response, with its `shown` text and the statements by which it `wrote`."""
    wrote, cookies = [], SimpleCookie(client.cookies)

    def watch(execute, sql, *more):
        if re.match(r'(INSERT|UPDATE|DELETE)\b(?! "sweeps_token" SET "last_used_at")', sql):
            wrote.append(sql)
        return execute(sql, *more)

    as_json = {"content_type": "application/json", "headers": {"Idempotency-Key": "key"}}
    options = {"data": route.body, **(as_json if route.is_for_programs else {})}
    with undone() if method == "post" else nullcontext(), connection.execute_wrapper(watch):
        if method == "post":
            response = client.post(route.url, **options)
        else:
            response = client.get(route.url, follow=route.url.startswith("/records/"))
        response.shown, response.wrote = b"".join(response).decode(), wrote
    client.cookies = cookies
    return response


def answer(response, url):
    status, location = response.status_code, response.get("Location", "")
    if chain := getattr(response, "redirect_chain", None):
        location = chain[-1][0]
    if location.startswith(f"/{'admin' if url.startswith('/admin/') else 'accounts'}/login/?next="):
        return "in"
    said = " ".join(map(str, get_messages(response.wsgi_request)))
    if location == "/admin/" and "Perhaps it was deleted?" in said:
        return "404"
    is_about_the_record = url.startswith("/api/") and status in (409, 422)
    is_late = (url, status) == ("/healthz/sweeps", 503)  # No sweep runs during the walk.
    return "ok" if status < 400 or is_about_the_record or is_late else str(status)


def policy_faults(response, url):
    wanted = POLICY | ({"img-src 'self' data:"} if url == "/api/v1/docs" else set())
    yield from set(response["Content-Security-Policy"].split("; ")) ^ wanted
    if response.get("Content-Type", "").startswith("text/html"):
        yield from REFUSED_BY_THE_POLICY.findall(response.shown)


def is_page(rule, method):
    return method == "get" and rule.endswith("_page")


def faults(name, rule, method, route, response):
    expected = routes.ANSWERS[rule][name]
    if (got := answer(response, route.url)) != expected:
        yield f"answers {got}, not {expected}"
    elif got == "ok" and is_page(rule, method) and response.status_code != 200:
        yield "is not a page"
    if expected != "ok":
        yield from response.wrote
    elif method == "get":  # It may note something in the session, or add rows of defaults.
        yield from (sql for sql in response.wrote if not re.search(HARMLESS, sql))
    yield from policy_faults(response, route.url)

    is_member = name in ("viewer", "operator", "admin", "admin+", "root", "token")
    if not is_member and "/join/" not in route.url:  # An invitation names its workspace.
        yield from re.findall("(?:secret|acme).{0,30}", response.shown.replace(route.url, ""))
    if name != "root":
        yield from re.findall(f"(?i){routes.FOREIGN}.{{0,30}}", response.shown)
    if name == "viewer":
        yield from (word for word in FOR_OPERATORS if word in response.shown)
    if name == "nobody" and expected == "403" and "No access yet" not in response.shown:
        yield "does not say why"


def requests(site):
    for route in site:
        yield from ((rule, m, route) for m in ("get", "post") if (rule := getattr(route, m)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "names",
    [
        "anonymous nobody viewer outsider staff",
        # On SQLite nothing but the application's own checks stands in the way.
        pytest.param("token operator outsider+ root", marks=pytest.mark.sqlite),
        # On PostgreSQL, row-level security must also let their changes through.
        pytest.param("admin admin+", marks=pytest.mark.postgresql),
    ],
)
def test_each_caller_gets_what_is_theirs_under_a_strict_policy_and_no_more(site, caller, names):
    found = []
    for name in names.split():
        client, shown = caller(name), ""
        for rule, method, route in requests(site):
            if name in ("admin+", "outsider+", "root") and is_page(rule, method):
                continue  # These are slow to render, and the other callers see all that they show.
            response = send(client, method, route)
            shown += response.shown
            about = f"{name}: {method} {route.url}"
            found += [f"{about}: {each}" for each in faults(name, rule, method, route, response)]
        assert "secret-a0" in shown or name not in ("viewer", "operator", "admin", "token")
        assert routes.FOREIGN in shown or name != "root"
    assert not found, "\n".join(found)


@pytest.mark.sqlite
def test_without_a_required_second_factor_no_route_shows_or_changes_anything(site, caller):
    Workspace.objects.filter(slug="acme").update(requires_second_factor=True)
    for name in ("viewer", "admin+", "root"):
        client = caller(name)
        for rule, method, route in requests(site):
            if route.url.startswith(("/accounts/", "/api/", "/healthz")) or rule == "wrong_method":
                if name != "root" or method == "post" or "/join/" in route.url:
                    continue
                shown = send(client, method, route).shown
                assert not re.search("secret-|acme", shown.replace(route.url, "")), route.url
            elif rule not in ("own_token", "signature"):
                response = send(client, method, route)
                assert (response.get("Location") or response.redirect_chain[0][0]) == FACTORS
                assert response.wrote == []


def test_no_route_is_unknown_to_these_tests_and_none_changes_without_a_csrf_token(site, caller):
    declared = {pattern for _, pattern, _ in routes.flattened(get_resolver().url_patterns)}
    assert {resolve(urlsplit(route.url).path).route for route in site} == declared

    client = Client(enforce_csrf_checks=True)
    client.cookies = caller("root").cookies
    for route in site:
        response = send(client, "post", route)
        assert (response.wrote, [*policy_faults(response, route.url)]) == ([], []), route.url
        if route.is_for_programs:  # No cookie opens these.
            assert response.status_code in (400, 401, 405), route.url
        else:
            assert (response.status_code, "CSRF" in response.shown) == (403, True), route.url


@pytest.mark.sqlite
def test_errors_and_files_are_under_the_policy_too(caller, monkeypatch):
    client = caller("root")
    client.raise_request_exception = False
    monkeypatch.setattr(Access, "visible", lambda self, rows: 1 / 0)
    pages = {"/nowhere": 404, "/": 500, "/static/sweeps/icon.svg": 200}
    for url, status in pages.items():
        response = send(client, "get", routes.Route(url))
        assert (response.status_code, [*policy_faults(response, url)]) == (status, [])


@pytest.mark.postgresql
def test_without_the_applications_filters_the_database_gives_nothing_foreign(
    site, caller, monkeypatch
):
    for name in ("visible", "operable"):
        monkeypatch.setattr(Access, name, lambda self, rows: rows)
    for name in ("can_see", "can_operate"):
        monkeypatch.setattr(Access, name, lambda self, workspace_id: True)
    monkeypatch.setattr(Routes, "rows", lambda self, request: self.format.rows())
    monkeypatch.setattr(
        "attention.admin.OwnedAdmin.get_queryset", lambda self, _: self.model.objects.all()
    )
    outsider, program, found = caller("outsider+"), Api("bolt").client, []
    for rule, method, route in requests(site):
        if rule in ("any_page", "acme_page", "acme_click", "django_list", "django_acme", "api"):
            response = send(program if rule == "api" else outsider, method, route)
            if "acme" in rule or (rule == "api" and re.search(r"/(secret|\d+)\b", route.url)):
                found += [route.url] * (answer(response, route.url) != "404")
            elif method == "get":
                found += [route.url] * bool(re.search("secret|acme", response.shown))
    assert found == []

    # The filters really are gone: the tables' owner is shown it all.
    owner = Client(**program.defaults)
    owner.cookies = outsider.cookies
    for url in ("/exceptions/", "/orders/", "/api/v1/orders", "/admin/attention/kind/"):
        assert re.search("secret|acme", owner.get(url).text), url
