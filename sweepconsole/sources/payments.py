"""Ask Accounting about a finding's payment. Only a payment for the row's exact value counts."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, ClassVar

from commerce import services
from commerce.remote import answers
from commerce.services.messages import PaymentRequest, PaymentState
from sweepconsole.sources.models import Finding
from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.schema import Rule
from sweeps import Call, Context
from sweeps.db.retries import read_all_workspaces
from sweeps.db.sql import update_all
from sweeps.declare.services import Answered, Outcome
from sweeps.journal import events
from sweeps.models import Connection
from sweeps.text import money

SERVICE = services.ACCOUNTING
FRESH_FOR = timedelta(minutes=1)  # No repair starts on an older answer.

_STATUSES = {"succeeded": "paid", "failed": "unpaid", "cancelled": "unpaid"}


def obstacle(rule: Rule) -> str:
    """Why nobody can be asked about the rule's payments, if that is so."""
    workspace = rule.source.workspace
    own = Connection.objects.current().filter(service=SERVICE.name, workspace__slug=workspace)
    if not rule.payment or SERVICE.configured() or read_all_workspaces(own.exists):
        return ""
    return (
        "Accounting is not configured, so no payment can be checked. "
        f"Set it up with `manage.py connect {workspace} accounting`."
    )


def is_fresh(finding: Finding, context: Context) -> bool:
    since = max(context.now - FRESH_FOR, finding.approved_at or finding.found_at)
    return finding.asked_at is not None and finding.asked_at >= since


class Check:
    """The steps of a rule's pass. `declaring` makes a subclass for each rule."""

    rule: ClassVar[Rule]

    def prepare_all(self, findings: Sequence[Finding], context: Context) -> list[Outcome]:
        outcomes: list[Outcome] = []
        unasked = []
        for finding in findings:
            paid_with = finding.columns[self.rule.payment.column] if self.rule.payment else None
            provider_ref = (values.readable(paid_with) or "").strip()
            if provider_ref and finding.amount is not None:
                outcomes.append(self._lookup(finding, provider_ref, finding.amount))
                continue
            outcomes.append(None)
            doubt = Finding.Payment.DOUBTFUL, "The row has no amount and currency to compare."
            missing = Finding.Payment.UNCONFIRMED, "The row names no payment."
            unasked.append((finding, *(doubt if provider_ref else missing)))
            finding.asked_at = context.now
        _store(unasked, context)
        return outcomes

    def _lookup(self, finding: Finding, provider_ref: str, amount: int) -> Call:
        asked = PaymentRequest(
            workspace=self.rule.source.workspace,
            order=finding.ref,
            ref=provider_ref,
            provider_ref=provider_ref,
            status="pending",
            amount=money.to_major(amount, finding.currency),
            currency=finding.currency,
            account="",
        )
        return Call("find_payment", asked.model_dump(mode="json"), lookup=True)

    def call(self, call: Call) -> Any:
        asked = PaymentRequest.model_validate(call.request)
        found = services.accounting(call.connection).find_payment(asked)
        return self._judge(asked, PaymentState.read(found) if found else None)

    def _judge(self, asked: PaymentRequest, state: PaymentState | None) -> tuple[str, str]:
        if state is None:
            return Finding.Payment.UNCONFIRMED, "Accounting does not know the payment."
        status = _STATUSES.get(state.status)
        if status is None:
            return Finding.Payment.UNCONFIRMED, f"The payment is {state.status}."
        if doubt := _doubt(asked, state):
            return Finding.Payment.DOUBTFUL, doubt
        is_wanted = self.rule.payment is not None and status == self.rule.payment.wanted
        verdict = Finding.Payment.CONFIRMED if is_wanted else Finding.Payment.UNCONFIRMED
        return verdict, f"The payment has {'been ' * (state.status == 'cancelled')}{state.status}."

    def settle_all(self, batch: Sequence[Answered[Finding]], context: Context) -> list[None]:
        for finding, call, _ in batch:
            finding.asked_at = call.asked_at
        _store([(finding, verdict, note) for finding, _, (verdict, note) in batch], context)
        return [None] * len(batch)


def _doubt(asked: PaymentRequest, state: PaymentState) -> str:
    if (state.amount, state.currency) != (asked.amount, asked.currency):
        return (
            f"The payment is for {state.amount:f} {state.currency}, which is not the row's value."
        )
    if state.refunded or state.refunding:
        return "The payment is refunded, in whole or in part."
    is_disputed = state.dispute != "won" if state.dispute else state.disputed
    return "The payment is disputed." if is_disputed or state.charged_back else ""


def _store(verdicts: Sequence[tuple[Finding, str, str]], context: Context) -> None:
    news = [(each.pk, {"why": note}) for each, _, note in verdicts if note != each.payment_note]
    for finding, verdict, note in verdicts:
        finding.payment, finding.payment_note = verdict, note
        finding.ask_at = answers.next_poll(finding.found_at, context)
    update_all([each for each, *_ in verdicts], ["payment", "payment_note", "asked_at", "ask_at"])
    events.record_each(Finding, news, "finding.payment_checked", context)
