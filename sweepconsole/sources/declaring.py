"""Turn each source into a sweep, and each rule into passes over its findings."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import Q

from sweepconsole.sources import names, payments, repairing, scanning
from sweepconsole.sources.models import OPEN, UNAPPROVED, Finding
from sweepconsole.sources.rules.loading import RulesFile
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps import Context, Due, Service, Sweep
from sweeps.declare.refreshes import Refresh

BRAKE_FLOOR = 100
CALLS_AT_ONCE = 4

_CONFIRMED = Q(payment=Finding.Payment.CONFIRMED)
_DOUBTFUL = Q(payment=Finding.Payment.DOUBTFUL)


class _Application(Service):
    is_shared = False


class _Database(_Application):
    is_easily_looked_up = True


def declare(file: RulesFile) -> None:
    for name, source in file.sources.items():
        broken = [each for each in file.broken if each.startswith(f"{name}.")]
        if (rules := file.rules_of(name)) or broken:
            sweep = Sweep(name, every=source.every)
            sweep.workspace = source.workspace
            for rule in rules:
                _declare_rule(sweep, rule)
            for each in broken:
                _declare_broken(sweep, source, each)


def _service(kind: type[Service], name: str) -> Service:
    # The row, and not the key, says whether to send again.
    return kind(name, remembers_keys_for=timedelta.max, concurrency=CALLS_AT_ONCE)


def _declare_rule(sweep: Sweep, rule: Rule) -> None:
    database = _service(_Database, sweep.name)
    refresh = Refresh(rule.full_name, partial(scanning.scan, rule), database)
    about = rule.about or f"A row of {rule.table} matches the rule {rule.name}."
    found = {"Its row matched in the last scan": Q(OPEN, rule=rule.full_name, digest=rule.digest)}
    says = f"Accounting says that it is {rule.payment.wanted}" if rule.payment else ""
    confirmed = found | ({says: _CONFIRMED} if says else {})

    def steps(verb: str, base: type, summary: str) -> Any:
        return type(f"{verb}_{rule.name}", (base,), {"rule": rule, "__doc__": summary})

    def watch(verb: str, kind: str, when: dict[str, Q], summary: str) -> None:
        def message(finding: Finding, context: Context) -> str:
            is_back = finding.needs_approval and rule.mode == "automatic"
            again = "It matches again after a repair." if is_back else ""
            return " ".join(filter(None, (about, finding.payment_note, again)))

        message.__name__, message.__doc__ = f"{verb}_{rule.name}", summary
        sweep.watch(Due(Finding, at="due_at", when=when), kind=kind, in_bulk=True, refresh=refresh)(
            message
        )

    if rule.payment:
        asking = Due(Finding, at="ask_at", when=found)
        check = steps("check", payments.Check, "Ask Accounting about each row's payment.")
        sweep.remote(asking, service=payments.SERVICE, audit=False, refresh=refresh)(check)
    if rule.mode == "report":
        paid = {f"{says}, or its payment is in doubt": _CONFIRMED | _DOUBTFUL} if says else {}
        watch("report", names.STUCK_ROW, found | paid, about)
        return
    # Before the watches, so that the answer about a payment is still fresh.
    sweep.remote(
        Due(Finding, at="due_at", when=confirmed | {"It waits for no approval": ~UNAPPROVED}),
        service=_service(_Application, names.of_api(sweep.name)) if rule.http else database,
        brake_floor=BRAKE_FLOOR,
        brake_when=lambda context: Q(needs_approval=False),
        waiting_limit=timedelta(hours=1),
        on_parked=repairing.allow_resending,
        audit=False,
        refresh=refresh,
    )(steps("repair", repairing.Repair, about))
    which = "each repair" if rule.mode == "approve" else "a second repair of the same row"
    waiting = confirmed | {"It waits for approval": UNAPPROVED}
    watch("approve", names.APPROVAL_NEEDED, waiting, f"Ask a person to approve {which}.")
    if rule.payment:
        doubtful = found | {"Its payment is in doubt": _DOUBTFUL}
        watch("report", names.STUCK_ROW, doubtful, "Report the rows whose payment is in doubt.")


def _declare_broken(sweep: Sweep, source: Source, rule: str) -> None:
    """A pass that only fails, so that the fault shows wherever a failure does."""

    def nothing(finding: Finding, context: Context) -> str:
        """This rule has a fault. Run `manage.py check_rules`."""
        return ""

    nothing.__name__ = names.of_pass("scan", rule).partition(".")[2]
    refresh = Refresh(rule, partial(scanning.fail, source, rule))
    never = Due(Finding, when={"Its rule can be read": Q(rule=rule, digest="")})
    sweep.watch(never, kind=names.STUCK_ROW, refresh=refresh)(nothing)
