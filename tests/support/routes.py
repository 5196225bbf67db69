"""Every route of the project: an address for it, and how it answers each kind of caller."""

import re
import tempfile
from dataclasses import dataclass, field

from django.apps import apps
from django.contrib.admin.utils import quote
from django.contrib.auth.models import Group, User
from django.contrib.auth.tokens import default_token_generator
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.urls import URLResolver, reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from attention.models import Policy, Responsibility
from commerce.models import Order
from sweepconsole.accounts import members
from sweepconsole.api import api
from sweepconsole.setup import urls
from sweepconsole.sources import passes as source_passes
from sweepconsole.sources.models import Finding, Scan
from sweepconsole.sources.rules import loading
from sweeps import Context
from sweeps.actions import tokens
from sweeps.journal import exceptions
from sweeps.models import (
    Destination,
    Endpoint,
    Event,
    Invitation,
    Membership,
    SweepException,
    Token,
    Workspace,
)
from sweeps.scheduling import settings
from sweeps.webhooks import endpoints
from tests.support import console, shops, uploads
from tests.support.api import Api
from tests.support.product import load
from tests.support.records import attention
from tests.support.records.commerce import order, stock
from tests.support.records.seeded import BODIES, seed

# Everything is aimed at acme. An outsider administers bolt. A "+" is staff as well.
# "ok" is any answer from behind the guards, and "in" is being sent to sign in.
_ANSWERS = """
                   anonymous token nobody viewer operator admin outsider staff admin+ outsider+ root
    public         ok        ok    ok     ok     ok       ok    ok       ok    ok     ok        ok
    signed_in      in        in    ok     ok     ok       ok    ok       ok    ok     ok        ok
    any_page       in        in    403    ok     ok       ok    ok       ok    ok     ok        ok
    acme_page      in        in    403    ok     ok       ok    404      404   ok     404       ok
    run_page       in        in    403    ok     ok       ok    404      ok    ok     ok        ok
    any_click      in        in    403    403    ok       ok    ok       ok    ok     ok        ok
    acme_click     in        in    403    403    ok       ok    404      404   ok     404       ok
    settings       in        in    403    403    403      ok    ok       ok    ok     ok        ok
    acme_settings  in        in    403    403    403      ok    404      404   ok     404       ok
    staff_click    in        in    403    403    403      403   403      ok    ok     ok        ok
    root_click     in        in    403    403    403      403   403      403   403    403       ok
    demo           in        in    403    404    404      404   404      404   404    404       ok
    django         in        in    in     in     in       in    in       ok    ok     ok        ok
    django_list    in        in    in     in     in       in    in       403   ok     ok        ok
    django_acme    in        in    in     in     in       in    in       404   ok     404       ok
    django_root    in        in    in     in     in       in    in       403   403    403       ok
    django_never   in        in    in     in     in       in    in       403   403    403       403
    django_edit    in        in    in     in     in       in    in       403   ok     404       ok
    django_member  in        in    in     in     in       in    in       404   403    404       ok
    django_method  in        in    in     in     in       in    in       405   405    405       405
    django_logout  ok        ok    ok     ok     ok       ok    ok       405   405    405       405
    django_app     in        in    in     in     in       in    in       404   ok     ok        ok
    django_absent  in        in    in     in     in       in    in       404   404    404       404
    api            401       ok    401    401    401      401   401      401   401    401       401
    api_absent     401       404   401    401    401      401   401      401   401    401       401
    api_docs       401       ok    ok     ok     ok       ok    ok       ok    ok     ok        ok
    own_token      401       401   401    401    401      401   401      401   401    401       401
    signature      400       400   400    400    400      400   400      400   400    400       400
    wrong_method   405       405   405    405    405      405   405      405   405    405       405
"""
CALLERS, *_ROWS = map(str.split, _ANSWERS.strip().splitlines())
ANSWERS = {rule: dict(zip(CALLERS, answers, strict=True)) for rule, *answers in _ROWS}

PATHS = api.get_openapi_schema(path_prefix="")["paths"]
OPERATIONS = [(method, path) for path, methods in PATHS.items() for method in methods]
FOREIGN = "zebra"  # In every name of a third tenant.
SETTINGS_FORM = {"name": "x", "slug": "x", "time_zone": "UTC", "role": "admin", "access": "write"}


@dataclass
class Route:
    url: str
    get: str | None = "wrong_method"  # None where another Route has that method.
    post: str | None = "wrong_method"
    body: dict = field(default_factory=dict)

    @property
    def is_for_programs(self):
        return self.url.startswith(("/api/", "/webhooks/stripe/"))


def flattened(patterns, above="", arguments=()):
    """Each route's name, whole pattern and arguments."""
    for each in patterns:
        pattern = above + str(each.pattern).removeprefix("^")
        names = (*arguments, *each.pattern.converters)
        if isinstance(each, URLResolver):
            yield from flattened(each.url_patterns, pattern, names)
        else:
            yield each.name, pattern, names


def populate():
    """Something of acme's behind every address. Returns the routes."""
    console.fill()
    seed(Api())
    settings.seed()
    acme = Workspace.objects.get(slug="acme")
    Responsibility.objects.create(workspace=acme, name="secret")
    Policy.objects.get_or_create(workspace=acme)
    Group.objects.create(name="A group")
    author = User.objects.create_user("secret-author", password="unknown")
    acme.memberships.create(user=author, role="admin")
    invitation = members.invite(acme, "secret", "viewer", Context(timezone.now(), author.username))
    _destination(acme, "secret")
    found = [
        *_console(),
        *_settings(),
        *_uploads(acme, author),
        *_sources(acme),
        *_accounts(author, invitation),
        *_django_admin(acme, author),
        *_programs(),
        Route("/demo/", get="demo"),
        Route("/demo/start/", post="demo"),
    ]
    _neighbor()
    return found


@transaction.atomic
def _neighbor():
    """A tenant that no caller belongs to, and at which no route is aimed."""
    load(
        stock(FOREIGN, workspace=FOREIGN),
        order(FOREIGN, workspace=FOREIGN, lines=[], customer=FOREIGN),
        attention.kind(FOREIGN, workspace=FOREIGN),
        attention.duty(FOREIGN, [FOREIGN], workspace=FOREIGN),
        attention.item(FOREIGN, kind=FOREIGN, workspace=FOREIGN),
    )
    attention.member(FOREIGN, "admin", FOREIGN)
    User.objects.create_user(f"{FOREIGN}-in-no-workspace")
    home, context = Workspace.objects.get(slug=FOREIGN), Context(timezone.now(), FOREIGN)
    members.invite(home, FOREIGN, "viewer", context)
    tokens.issue(home, FOREIGN, context, can_write=False)
    endpoints.add(home, f"https://{FOREIGN}.test/", [], context)
    exceptions.open_for(Order.objects.filter(workspace=home), FOREIGN, FOREIGN, context)
    _destination(home, FOREIGN)


def _destination(workspace, name):
    """It has no host, so a test of it sends nothing."""
    Destination.objects.create(workspace=workspace, name=name, url="https://")


def _console():
    for name, url in console.pages().items():
        rule = "acme_page" if re.search(r"\d", url) else "any_page"
        rule = "run_page" if name == "sweeps:run" else rule  # Its totals are the installation's.
        yield Route(url, rule, rule if name == "attention:preferences" else "wrong_method")
    yield Route(f"{console.pages()['sweeps:exception:brake']}held.csv", "acme_page", "wrong_method")
    yield Route(f"{console.pages()['commerce:reconciliation'][:-1]}.csv", "acme_page")
    for path in ("", "unexplained/", "unexplained.csv"):
        yield Route(f"/money/{path}?workspace=acme&currency=USD", "acme_page")
    clicks, form = console.clicks()
    about_no_record = {"run_now": "any_click", "freeze": "any_click"}
    about_no_record |= {"pause": "root_click", "resume": "root_click"}
    for name, url in clicks.items():
        rule = about_no_record.get(name.removeprefix("sweeps:"), "acme_click")
        yield Route(url, post=rule, body=form)
    yield Route("/workspace/", post="any_page")


def settings_addresses(slug="acme"):
    """By name, each aimed at something of acme's."""
    models = {"revoke": Token, "withdraw": Invitation}
    models |= {"set_role": Membership, "remove_member": Membership}
    models |= {"test_destination": Destination, "remove_destination": Destination}
    found = {}
    for name, _, arguments in flattened(urls.urlpatterns):
        pk = models.get(name, Endpoint).objects.earliest("pk").pk
        known = {"slug": slug, "name": "email", "pk": pk, "secret": "unknown"}
        found[name] = reverse(f"setup:{name}", kwargs={each: known[each] for each in arguments})
    return found


def _settings():
    addresses, theirs = settings_addresses(), "acme_settings"
    yield Route(addresses["index"], "settings", "root_click", SETTINGS_FORM)
    yield Route(addresses["test_service"], post="staff_click")
    for name in ("workspace", "go_live", "members", "tokens", "endpoints", "endpoint"):
        yield Route(addresses[name], theirs, theirs, SETTINGS_FORM)
    for name in (
        *("observe", "set_role", "remove_member", "withdraw", "revoke"),
        *("reminders_on", "reminders_off"),
        *("test_endpoint", "turn_on", "turn_off", "replace_secret", "delete_endpoint"),
    ):
        yield Route(addresses[name], post=theirs, body=SETTINGS_FORM)
    yield Route(addresses["destinations"], theirs, theirs, SETTINGS_FORM)
    for name in ("test_destination", "remove_destination"):
        yield Route(addresses[name], post=theirs)


def _uploads(acme, user):
    yield Route("/uploads/import/acme/", "acme_settings", "acme_settings")
    yield Route("/uploads/compare/acme/", "acme_click", "acme_click")
    url = uploads.previewed(acme, user, "secret.jsonl").get_absolute_url()
    yield Route(url, "acme_settings")
    yield from (Route(f"{url}{verb}/", post="acme_settings") for verb in ("confirm", "discard"))


def _sources(acme):
    """Its database is missing, so a test of it reaches nothing."""
    with tempfile.NamedTemporaryFile("w") as file:
        source = {"workspace": "acme", "url": "sqlite:///missing/secret.db"}
        rules = {"secret": shops.HOLDS | {"about": "secret"}}
        print("sources.shop =", shops.toml(source | {"rules": rules}), file=file, flush=True)
        source_passes.install(file.name)
    digest, now = loading.current().rules["shop.secret"].digest, timezone.now()
    own = {"workspace": acme, "rule": "shop.secret", "digest": digest}
    Scan.objects.create(**own, next_at=now)
    row = {"key": "1", "ref": "secret", "packed": '{"id": "secret"}'}
    yield Route(
        Finding.objects.create(**own, **row, found_at=now, due_at=now).get_absolute_url(),
        "acme_page",
    )
    yield from (Route(path, "any_page") for path in ("/sources/", "/findings/"))
    yield Route("/sources/shop/test/", post="acme_click")


def _accounts(user, invitation):
    link = f"{urlsafe_base64_encode(b'%d' % user.pk)}/{default_token_generator.make_token(user)}"
    for path in ("login", "reset", f"reset/{link}", f"join/{invitation}"):
        yield Route(f"/accounts/{path}/", "public", "public")
    for path in ("password", "email"):
        yield Route(f"/accounts/{path}/", "signed_in", "signed_in")
    yield Route("/accounts/logout/", post="public")


def _django_admin(acme, user):
    kind = ContentType.objects.get_for_model(Workspace).pk
    rules = {
        "": "django",
        "login/": "public",
        "password_change/": "public",  # It only leads to ours.
        "sweeps/": "django_app",
        f"r/{kind}/{acme.pk}/": "django_absent",
        "nowhere/": "django_absent",
        f"auth/user/{user.pk}/password/": "django_root",
    }
    root, never, owned = "django_root", "django_never", ("django_list", "django_acme")
    models = {  # For the list, a row, adding and deleting.
        "auth.group": (root, root, root, root),
        "auth.user": (root, root, root, root),
        "sweeps.schedule": (root, root, never, never),
        "sweeps.passsetting": (root, root, never, never),
        "sweeps.workspace": (*owned, "django", never),  # Adding only leads to Settings.
        "sweeps.membership": (root, root, root, root),
        "attention.kind": (*owned, "django_list", never),
        "attention.responsibility": (*owned, "django_list", never),
        "attention.policy": (*owned, "django_list", never),
    }
    for label, (listing, row, adding, deleting) in models.items():
        top = label.replace(".", "/")
        one = f"{top}/{quote(apps.get_model(label).objects.earliest('pk').pk)}"
        rules |= {f"{top}/": listing, f"{top}/add/": adding, f"{one}/delete/": deleting}
        rules |= {f"{one}/history/": row, f"{one}/": "django"}
        rules[f"{one}/change/"] = root if row == root else "django_edit"
    # Django looks for the row before it asks for the permission.
    rules[f"sweeps/membership/{Membership.objects.earliest('pk').pk}/history/"] = "django_member"
    yield from (Route(f"/admin/{path}", rule, rule) for path, rule in rules.items())
    for path in ("password_change/done/", "jsi18n/"):
        yield Route(f"/admin/{path}", "django", "django_method")
    yield Route("/admin/logout/", "django_logout", "public")
    query = "app_label=sweeps&model_name=membership&field_name=user"
    yield Route(f"/admin/autocomplete/?{query}", root, None)


def aimed(path):
    """An operation's path, with a record that `seed` has made."""
    model = {"/exceptions": SweepException, "/events": Event}.get(path.partition("/{")[0])
    name = str(model.objects.filter(workspace__slug="acme").latest("pk").pk) if model else "secret"
    return re.sub(r"{\w+}", name, path)


def _programs():
    for method, path in OPERATIONS:
        rules = {"get": None, "post": None, method: "api"}
        yield Route(f"/api/v1{aimed(path)}", **rules, body=BODIES.get(path, {}))
    yield Route("/api/v1/nowhere", "api_absent", "api_absent")
    yield from (Route(f"/api/v1/{name}", "api_docs", None) for name in ("docs", "openapi.json"))
    yield from (Route(path, "public") for path in ("/healthz", "/healthz/sweeps"))
    yield Route("/metrics", "own_token")
    yield Route("/webhooks/stripe/", post="signature")
