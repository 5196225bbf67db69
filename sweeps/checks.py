"""System checks. A bad declaration is an error, and advice on settings is only a warning."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.db import DEFAULT_DB_ALIAS, Error, connection, router
from django.db.models import CompositePrimaryKey, DateField
from django.urls import NoReverseMatch, reverse
from django.utils import timezone

from sweeps.declare.context import Context
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass, Sweep, all_passes, catalog, find_pass
from sweeps.declare.record_types import RecordType, follow
from sweeps.declare.registry import registered
from sweeps.declare.search import matching
from sweeps.engine import preflight, zones
from sweeps.models import Severity
from sweeps.models.settings import LONGEST_INTERVAL
from sweeps.monitoring import config
from sweeps.monitoring.alerts import destinations
from sweeps.problems import Problem
from sweeps.tenancy import sealing
from sweeps.text.errors import describe

CHECKS_TAG = "sweeps"  # Marks the checks that a sweep needs. None of them imports a view.
MIDDLEWARE = "sweeps.tenancy.middleware.workspace_scope"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")  # NO_PROXY alone has no effect.


@checks.register(CHECKS_TAG)
def check_declarations(**_: Any) -> list[checks.CheckMessage]:
    found = [(sweep.name, "E001", text) for sweep in catalog for text in _sweep_errors(sweep)]
    for pass_ in (each for sweep in catalog for each in sweep.passes):
        found += [(pass_.full_name, "E002", text) for text in _body_errors(pass_)]
        found += [(pass_.full_name, "E002", text) for text in _option_errors(pass_)]
        found += [(pass_.full_name, "E003", text) for text in _guarded(_rule_errors(pass_))]
    for type_ in registered.values():
        found += [(type_.label, "E004", text) for text in _guarded(_type_errors(type_))]
    return [checks.Error(text, obj=name, id=f"sweeps.{code}") for name, code, text in found]


@checks.register(CHECKS_TAG)
def check_settings(**_: Any) -> list[checks.CheckMessage]:
    advice = []
    if not settings.USE_TZ:
        advice.append(("W001", "Set USE_TZ = True: sweeps compare times across machines."))
    if "postgresql" in settings.DATABASES["default"]["ENGINE"]:
        if MIDDLEWARE not in settings.MIDDLEWARE:
            advice.append(("W002", f"Add {MIDDLEWARE!r} to MIDDLEWARE, after authentication."))
    elif settings.DATABASES["default"].get("OPTIONS", {}).get("transaction_mode") != "IMMEDIATE":
        advice.append(("W003", "Set SQLite's transaction_mode to IMMEDIATE, or writes will clash."))
    return [checks.Warning(text, id=f"sweeps.{code}") for code, text in advice]


@checks.register(CHECKS_TAG)
def check_time_columns(databases: Any = None, **_: Any) -> list[checks.CheckMessage]:
    """Only a warning for `migrate`, which gives `databases`, since a migration may be the fix."""
    was_connected = connection.connection is not None
    try:
        found = zones.without_zone(all_passes())
    except Error:
        return []  # Whatever needs the database will say what is wrong with it.
    finally:
        if not was_connected and connection.vendor == "postgresql":
            connection.close()  # The process may be about to fork.
    return [
        checks.CheckMessage(
            checks.WARNING if databases else checks.ERROR,
            f"The column {field.model._meta.db_table}.{field.column} has no time zone, so its "
            "times would be read as UTC, and records could fall due hours early.",
            hint=f"Make it a timestamptz, or name its zone: at=Func(Value('Europe/Berlin'), "
            f"F({field.name!r}), function='timezone', output_field=DateTimeField()).",
            obj=pass_.full_name,
            id="sweeps.E007",
        )
        for pass_, field in found
    ]


@checks.register(checks.Tags.urls)
def check_console(**_: Any) -> list[checks.CheckMessage]:
    return [checks.Warning(f"For the console, {t}.", id="sweeps.W004") for t in _console_needs()]


@checks.register(CHECKS_TAG)
def check_alert_urls(**_: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = []
    for number, url in enumerate(config.alert_urls(), 1):
        try:
            destinations.channel(url, is_guarded=False)
        except Problem as problem:
            text = f"Alert URL {config.alert_url_name(number, url)} cannot be used. {problem}"
            errors.append(checks.Error(text, id="sweeps.E005"))
    return errors


@checks.register(CHECKS_TAG)
def check_proxies(**_: Any) -> list[checks.CheckMessage]:
    if not any(name.lower() in PROXY_VARIABLES and os.environ[name] for name in os.environ):
        return []
    # Imported late: httpx would add a quarter to every process's start-up time.
    from sweeps.http import proxies  # noqa: PLC0415

    return [checks.Error(text, id="sweeps.E006") for text in proxies.errors()]


@checks.register(checks.Tags.security, deploy=True)
def check_row_level_security(**_: Any) -> list[checks.CheckMessage]:
    """Not a database check, because `migrate` runs those, and is meant to run as the owner."""
    try:
        text = sealing.warning()
    except Error as error:
        text = f"Row-level security was not checked. {preflight.database_problem(error)}"
    return [checks.Warning(text, id="sweeps.W005")] if text else []


def _console_needs() -> Iterator[str]:
    try:
        reverse("sweeps:overview")
    except (NoReverseMatch, AttributeError):  # The console is not included, or there are no URLs.
        return
    for app in ("sessions", "messages", "staticfiles"):
        if not apps.is_installed(f"django.contrib.{app}"):
            yield f"add django.contrib.{app} to INSTALLED_APPS"
    engines: Any = settings.TEMPLATES
    if not any(each.get("APP_DIRS") or "loaders" in each.get("OPTIONS", {}) for each in engines):
        yield "set APP_DIRS in TEMPLATES"
    for name in ("SessionMiddleware", "AuthenticationMiddleware", "MessageMiddleware"):
        if not any(path.endswith(name) for path in settings.MIDDLEWARE):
            yield f"add {name} to MIDDLEWARE"


def _sweep_errors(sweep: Sweep) -> Iterator[str]:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", sweep.name):
        yield "A sweep's name is up to 64 lowercase letters, digits and underscores."
    if sum(other.name == sweep.name for other in catalog) > 1:
        yield "Two sweeps have this name. To add a pass to a sweep, import it."
    minute = timedelta(minutes=1)
    in_range = isinstance(sweep.every, timedelta) and minute <= sweep.every <= LONGEST_INTERVAL
    if not in_range or sweep.every % minute:
        yield "`every` must be a timedelta of whole minutes, from a minute to a week."
    for name, count in Counter(pass_.name for pass_ in sweep.passes).items():
        if count > 1:
            yield f"Two passes are named {name}."


def _body_errors(pass_: Pass) -> Iterator[str]:
    if pass_.kind == "remote":
        batched = {"prepare_all": 3, "call": 2, "settle_all": 3}
        steps = batched if pass_.is_set_based else {"prepare": 3, "call": 2, "settle": 5}
        for step, arguments in steps.items():
            if not _takes(getattr(pass_.body, step, None), arguments):
                yield f"A remote pass is a class whose `{step}` takes {arguments - 1} arguments."
    elif not _takes(pass_.body, 2):
        yield "A pass is a plain function of two arguments: the records, and the context."
    if pass_.on_parked and not _takes(pass_.on_parked, 3):
        yield "`on_parked` takes three arguments: the record, the error and the context."


def _option_errors(pass_: Pass) -> Iterator[str]:
    if pass_.kind == "watch" and pass_.severity not in Severity.values:
        yield f"`severity` must be one of {', '.join(Severity.values)}."
    for name in pass_.responsible:
        if (other := find_pass(name)) is None or other.due.model is not pass_.due.model:
            yield f"`responsible` must name passes over the same model, which {name} is not."
    if pass_.metered and pass_.kind not in ("bulk", "each"):
        yield "Only a bulk or an each pass can be `metered`."
    if pass_.scan is not None and pass_.scan < 1:
        yield "`scan` must be 1 or more."
    for name in ("limit", "limit_per_workspace", "attempts", "concurrency", "rate", "brake_floor"):
        value = getattr(pass_.defaults, name)
        if value is not None and (not isinstance(value, int) or value < 1):
            yield f"`{name}` must be a whole number, 1 or more."


def _rule_errors(pass_: Pass) -> Iterator[str]:
    due, model = pass_.due, pass_.due.model
    if isinstance(model._meta.pk, CompositePrimaryKey):
        yield "A model with a composite primary key cannot be swept."
    if router.db_for_write(model) != DEFAULT_DB_ALIAS:
        yield "The model must live in the default database, beside the engine's tables."
    query = due.records(Context(timezone.now(), settings=pass_.defaults)).query
    if not isinstance(query.annotations[AT].output_field, DateField):
        yield "`at` must be a date or a time."
    joins: Any = query.alias_map.values()
    for link in (getattr(join, "join_field", None) for join in joins):
        if link is not None and link.one_to_many:
            yield f"The rule joins to many {link.name} rows. Use Exists or Subquery instead."
    if due.lock:
        parent = follow(model, due.lock)
        if not (parent.many_to_one or parent.one_to_one):
            yield "`lock` must name a foreign key."


def _type_errors(type_: RecordType) -> Iterator[str]:
    records = type_.model._default_manager.annotate(sweeps_ref=type_.ref_sql)
    matching(type_.within(records, None), "anything")
    for name in type_.value or ():
        follow(type_.model, name)
    for path in type_.part_of:
        if not follow(type_.model, path).is_relation:
            yield f"`part_of` must name foreign keys, and {path!r} is not one."
    for label, action in type_.actions.items():
        type_.model._default_manager.filter(action.when)
        if not (action.form or _takes(action.run, 2)):
            yield f"The action {label!r} takes two arguments: a queryset, and the context."


def _guarded(messages: Iterator[str]) -> Iterator[str]:
    """Building a query from a bad declaration can raise anything. Report that as the error."""
    try:
        yield from messages
    except Exception as error:  # noqa: BLE001
        yield describe(error)


def _takes(function: Any, count: int) -> bool:
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        return False
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True
