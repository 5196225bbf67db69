"""The steps of a repair: commit our intent, change the row, and record what became of it.

Our event and the source's change are two commits. After a crash between them, the rule is the
look-up: a row that no longer matches counts as repaired, and its event says that this is inferred.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import NAMESPACE_OID, uuid5

from django.db.models import Q
from django.utils import timezone

from sweepconsole.sources import actions, names, payments
from sweepconsole.sources.foreign.errors import Busy, SourceError
from sweepconsole.sources.foreign.repairs import INFERRED, Answer, Repairer
from sweepconsole.sources.foreign.sessions import transaction
from sweepconsole.sources.foreign.tables import Table
from sweepconsole.sources.models import Finding
from sweepconsole.sources.rules.requests import HttpRepair
from sweepconsole.sources.rules.schema import Rule
from sweeps import Call, Context, Later, Refused, Unavailable
from sweeps.db.sql import id_list
from sweeps.declare.services import Answered, Outcome
from sweeps.scheduling import coordination

REPAIR, READ_BACK = "repair", "read_back"


class NotRepaired(Exception):
    """The application accepted the request, but the row still matches."""


class Repair:
    """The steps of a rule's pass. `declaring` makes a subclass for each rule."""

    rule: ClassVar[Rule]
    repairer: ClassVar[Repairer | None] = None

    def prepare_all(self, findings: Sequence[Finding], context: Context) -> list[Outcome]:
        stale = [each for each in findings if self._is_stale(each, context) and not each.sent_at]
        unasked = id_list(Finding, (each.pk for each in stale)).filter(ask_at__gt=context.now)
        if unasked.update(ask_at=context.now):
            actions.request_run(stale[0], context)
        tries = self._count_answered(findings) if self.rule.http else Counter()
        waiting = Later(context.now, "Accounting is asked about its payment again first.")
        return [
            waiting if each in stale else self._call(each, tries[str(each.pk)]) for each in findings
        ]

    def _is_stale(self, finding: Finding, context: Context) -> bool:
        return self.rule.payment is not None and not payments.is_fresh(finding, context)

    def _count_answered(self, findings: Sequence[Finding]) -> Counter[str]:
        """A request keeps its idempotency key until the application has said yes or no to it."""
        pass_name = names.of_pass("repair", self.rule.full_name)
        calls = coordination.calls(pass_name, id_list(Finding, (each.pk for each in findings)))
        answered = calls.filter(Q(refused=True) | Q(answer__outcome="accepted"))
        return Counter(answered.values_list("record_id", flat=True))

    def _call(self, finding: Finding, tries: int) -> Call:
        request = {"digest": finding.digest, "values": finding.packed}
        if finding.sent_at:
            return Call(READ_BACK, request, lookup=True)
        key = uuid5(NAMESPACE_OID, f"{finding.digest} {finding.pk} {finding.found_at} {tries}")
        return Call(REPAIR, request | {"approved": finding.needs_approval}, key=str(key))

    def is_outdated(self, finding: Finding, call: Call) -> bool:
        return self._is_stale(finding, Context(timezone.now()))

    def take_back(self, finding: Finding, call: Call) -> None:
        """There is nothing to undo. Having this step makes the engine forget an unsent call."""

    def call(self, call: Call) -> Answer:
        try:
            if call.step == READ_BACK:
                return self._read_back(call)
            if http := self.rule.http:
                return self._send(http, call)
            return self._repairer.by_sql(call)
        except Busy as error:
            return {"outcome": "later", "why": str(error)}
        except SourceError as error:
            if call.repeat and self.rule.http:  # An earlier try may have arrived: keep its key.
                raise
            raise Refused(str(error)) from None

    def _send(self, http: HttpRepair, call: Call) -> Answer:
        try:
            row = self._repairer.fresh(call)
        except Unavailable as error:  # As in `look_up`, but nothing has been sent.
            return {"outcome": "later", "why": str(error)}
        return self._repairer.by_http(http, call, row)

    def _read_back(self, call: Call) -> Answer:
        """Never sends again. Once the finding is parked, a person's Retry does."""
        if found := self.look_up(call):
            return found
        raise NotRepaired(
            "The application accepted the repair, but the row still matches the rule."
        )

    def look_up(self, call: Call) -> Answer | None:
        if call.request["digest"] != self.rule.digest:
            raise Unavailable("The rule has changed. Its next scan ends this call.", outage=False)
        try:
            return None if self._repairer.fresh(call) else INFERRED
        except Unavailable as error:
            # It is no outage of the application's API. The next scan reports the database's.
            raise Unavailable(str(error), outage=not self.rule.http) from None

    def settle_all(self, batch: Sequence[Answered[Finding]], context: Context) -> list[Outcome]:
        actions.record_repairs([(each.record, each.answer) for each in batch], context)
        return [_next_step(call, answer, context) for _, call, answer in batch]

    @property
    def _repairer(self) -> Repairer:
        """Built by the first call. It holds only SQL, so threads that race for it do no harm."""
        if (found := self.repairer) is None:
            with transaction(self.rule.source) as session:
                found = type(self).repairer = Repairer(Table(self.rule, session), session)
        return found


def _next_step(call: Call, answer: Any, context: Context) -> Outcome:
    if answer["outcome"] == "accepted":
        return Call(READ_BACK, call.request, lookup=True)
    return Later(context.now, answer["why"]) if answer["outcome"] == "later" else None


def allow_resending(finding: Finding, error: Exception, context: Context) -> None:
    finding.row.update(sent_at=None)
