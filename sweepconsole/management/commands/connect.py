import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.urls import reverse
from django.utils import timezone

from commerce import services
from commerce.actions import connecting
from commerce.actions.connecting.accounts import readable
from commerce.services import own
from sweepconsole.actors import SHELL
from sweepconsole.setup import trials
from sweepconsole.setup.connection_forms import AddressForm, ConnectionForm, StripeForm
from sweeps import Context, Service
from sweeps.actions import connections
from sweeps.db import scope
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.models import Connection, Workspace
from sweeps.monitoring import config
from sweeps.problems import Problem
from sweeps.status.connections import standings
from sweeps.text.wording import counted


class Command(base.Command):
    help = (
        "Give a workspace its own account at a service, or with no flag, show what it uses. "
        "A new key for a known account replaces the old key. Another account gets the new "
        "records, and the old one keeps those that began with it."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="workspace")
        parser.add_argument(
            "name", metavar="service", choices=[*services.BY_NAME], help="One of %(choices)s."
        )
        what = parser.add_mutually_exclusive_group().add_argument
        what("--url", help="The service's address.")
        what(
            "--stripe",
            action="store_true",
            help="Read Stripe's key, then its webhook secret. A blank one is kept.",
        )
        what("--test", action="store_true", help="Send it a request that changes nothing.")
        what("--remove", action="store_true", help="Send new records to the default again.")
        what(
            "--take-over",
            action="store_true",
            help="It is the account that the default had, so move the default's records to it.",
        )
        parser.add_argument("--token-stdin", action="store_true", help="Read the token of --url.")
        parser.add_argument(
            "--stripe-account",
            metavar="acct_…",
            help="A Connect account. With a blank key, it uses STRIPE_API_KEY.",
        )
        parser.add_argument("--concurrency", metavar="N", help="Calls under way at once, per pass.")
        parser.add_argument("--rate", metavar="N", help="Calls per second, per pass.")
        which = parser.add_mutually_exclusive_group().add_argument
        which(
            "--same-account",
            action="store_true",
            help="It is the current account, though its address or key does not show that.",
        )
        which(
            "--new-account",
            action="store_true",
            help="It is another account, though nothing shows that.",
        )

    def handle(self, slug: str, name: str, **options: Any) -> None:
        _check_flags(options)
        preflight.require_migrated()
        workspace, service = base.workspace_named(slug), services.BY_NAME[name]
        if options["url"] is not None or options["stripe"]:
            self._connect(workspace, service, options)
        elif options["test"]:
            self.say(connecting.test(_current(workspace, service), _context()))
            return
        elif options["remove"] or options["take_over"]:
            act = connections.retire if options["remove"] else connecting.take_over
            with scope.within(workspace.pk):
                act(_current(workspace, service), _context())
        with scope.within(workspace.pk):
            self._show(workspace, service)

    def _connect(self, workspace: Workspace, service: Service, options: dict[str, Any]) -> None:
        if options["stripe"] and service is not services.ACCOUNTING:
            raise base.bad_usage("Stripe can only be accounting.")
        form = base.valid(_form(options))
        if options["same_account"]:
            connection = _current(workspace, service)
            connecting.change(connection, form.credentials, form.limits, _context())
        else:
            connecting.connect(
                workspace,
                service,
                form.credentials,
                form.limits,
                _context(),
                is_new_account=options["new_account"],
            )

    def _show(self, workspace: Workspace, service: Service) -> None:
        trial = trials.TRIALS[service.name.lower()]
        for each in standings(service, workspace.pk, timezone.now()):
            name = each.connection or f"The default {service.name}"
            state = each.state if each.connection or trial.is_configured() else "unconfigured"
            role = "gets new records" if each.is_current else "keeps its earlier records"
            self.say(f"{name} {role}: {state}, {counted(each.total, 'record')} waiting.")
            if each.connection is None and state == "unconfigured":
                self.say(f"  {trial.without}")
            if each.connection:
                self._show_details(each.connection)

    def _show_details(self, connection: Connection) -> None:
        if connection.error:
            self.say(f"  {connection.error}")
        if connection.retired_at:
            return
        if connection.kind == own.STRIPE:
            path = reverse("commerce:connection_webhook", args=[connection.public_id])
            self.say(f"  Its webhook address is {config.public_url()}{path}")
            if not readable(connection).webhook_secret:
                self.say("  Add that endpoint at Stripe, then run this again with its secret.")
        if left := connecting.left_with_default(connection.workspace_id, connection.service):
            self.say(
                f"  The default keeps {counted(left, 'earlier record')}. "
                "If that is the same account, run this with --take-over."
            )


def _check_flags(options: dict[str, Any]) -> None:
    has_url, is_stripe = options["url"] is not None, options["stripe"]
    needs = {"token_stdin": (has_url, "--url"), "stripe_account": (is_stripe, "--stripe")}
    for name in ("concurrency", "rate", "same_account", "new_account"):
        needs[name] = (has_url or is_stripe, "--url or --stripe")
    for name, (is_met, other) in needs.items():
        if options[name] and not is_met:
            raise base.bad_usage(f"--{name.replace('_', '-')} needs {other}.")


def _form(options: dict[str, Any]) -> ConnectionForm:
    if options["stripe"]:
        secrets = {"token": _secret("API key"), "webhook_secret": _secret("Webhook secret")}
        return StripeForm(options | secrets)
    token = _secret("Token") if options["token_stdin"] else ""
    if options["token_stdin"] and not token:
        raise base.bad_usage("--token-stdin was given, but standard input has no token.")
    return AddressForm(options | {"token": token})


def _secret(name: str) -> str:
    return (getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.readline()).strip()


def _current(workspace: Workspace, service: Service) -> Connection:
    with scope.within(workspace.pk):
        found = Connection.objects.current().filter(workspace=workspace, service=service.name)
        if connection := found.first():
            return connection
    raise Problem(f"{workspace.slug} has no {service.name} of its own.")


def _context() -> Context:
    return Context(timezone.now(), SHELL)
