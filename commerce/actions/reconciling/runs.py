"""Compare a whole export with a workspace's payments, and write the report.

The export is read to its end before anything is written, so a bad row changes nothing. Then each
batch is a short transaction. A run that is cut short leaves an unfinished report, and is safe to
repeat. Memory does not depend on the size of the export.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import Q

from commerce.actions.reconciling import differences
from commerce.actions.reconciling.cases import Case, judge_absent, judge_pairs
from commerce.actions.reconciling.pairing import ids_elsewhere, pair_up
from commerce.actions.reconciling.spool import Spool
from commerce.facts import our_side
from commerce.facts.comparisons import Verdict
from commerce.facts.dating import PAYMENT_DATE
from commerce.facts.exports import Coverage, ProviderPayment
from commerce.models import Difference, Finding, Payment, Reconciliation
from commerce.models.reconciliations import LISTED, Outcome
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import id_list, insert_all, scope
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import NAME_LENGTH, Workspace
from sweeps.toolkit.text import storable

BATCH = 400  # With many more ids in a query, PostgreSQL would scan the payments for each batch.

_INSTANT = timedelta(microseconds=1)


def reconcile(
    rows: Iterable[ProviderPayment],
    workspace: Workspace,
    context: Context,
    *,
    name: str = "An export",
    since: datetime | None = None,
    until: datetime | None = None,
    as_of: datetime | None = None,
    progress: Callable[[int], object] = lambda done: None,
) -> Reconciliation:
    """Return the finished report. Raises `Problem` if the export cannot be compared.

    since, until: the export has every payment made from `since` to just before `until`. By
        default, these are the times of its first and last rows.
    as_of: when the export was taken. By default, the latest time that it mentions or covers.
    progress: called after each batch, with the number of rows compared so far.
    """
    with Spool() as spool:
        spool.fill(rows)
        covered = _coverage(spool, since, until, as_of, context.now)
        report = Reconciliation(
            workspace=workspace,
            name=storable(name)[-NAME_LENGTH:],
            actor=context.actor,
            at=context.now,
            totals={each: {"count": 0, "amounts": {}} for each in Outcome.values},
            **vars(covered),
        )
        report.totals[Outcome.REPEATED]["count"] = done = spool.repeated
        with scope.within(workspace.pk):
            report.save()
        run = _Run(report, covered, spool, context)
        for batch in spool.batches(BATCH):
            run.compare_rows(batch)
            progress(done := done + len(batch))
        run.compare_the_rest_of_ours()
        run.compare_earlier_differences()
    with scope.within(workspace.pk):
        report.finished = True
        report.save()
        counts = {each: report.count(each) for each in (Outcome.MATCHED.value, *map(str, LISTED))}
        events.record(report.row, "reconciliation.finished", context, counts)
    return report


def _coverage(
    spool: Spool,
    since: datetime | None,
    until: datetime | None,
    as_of: datetime | None,
    now: datetime,
) -> Coverage:
    if since and until and until <= since:
        raise Problem("The export's period ends before it begins.")
    ended_at = until if until and until <= now else None
    first, last = since or spool.made_from, until - _INSTANT if until else spool.made_until
    if not (first and last):
        raise Problem("The export has no payments. To compare all the same, give its period.")
    taken_at = max(filter(None, (spool.changed_at, as_of or ended_at)), default=first)
    return Coverage(first, last, min(taken_at, now))


class _Run:
    def __init__(
        self, report: Reconciliation, covered: Coverage, spool: Spool, context: Context
    ) -> None:
        self.report, self.covered, self.spool, self.context = report, covered, spool, context
        self.workspace_id = report.workspace_id
        self.connection_ids: set[int | None] = set()  # Those whose payments the export has.

    def compare_rows(self, rows: Sequence[ProviderPayment]) -> None:
        with scope.within(self.workspace_id):
            pairs = pair_up(rows, self.workspace_id, self.spool.claim)
            self.connection_ids |= {pair.ours.connection_id for pair in pairs if pair.ours}
            unknown = (pair.theirs for pair in pairs if pair.theirs and not pair.ours)
            foreign = ids_elsewhere(unknown, self.workspace_id)
            cases = judge_pairs(pairs, self.workspace_id, self.covered, self.context.now)
            self._record([_unless_among(foreign, case) for case in cases])

    def compare_the_rest_of_ours(self) -> None:
        """Go through our payments of the export's period, for those that no row has matched.

        An export is of one account, so the payments at the workspace's others are not missing.
        """
        in_period = Payment.objects.filter(
            workspace=self.workspace_id, status=Payment.Status.SUCCEEDED, at__lte=self.covered.until
        ).order_by("at", "pk")
        at_same = (Q(connection=pk) for pk in self.connection_ids)
        in_period = in_period.filter(Q(*at_same, _connector=Q.OR))
        last = (self.covered.since, 0)
        while True:
            with scope.within(self.workspace_id):
                following = in_period.filter(PAYMENT_DATE.after(*last))
                if not (page := list(following.values_list("at", "pk")[:BATCH])):
                    return
                left = id_list(Payment, (pk for _, pk in page if not self.spool.is_claimed(pk)))
                absent = our_side.read(left.order_by("at", "pk"))
                self._record(
                    judge_absent(absent, self.workspace_id, self.covered, self.context.now)
                )
            last = page[-1]

    def compare_earlier_differences(self) -> None:
        """Do the work of `compare_changed_payments`, which does not run while observing."""
        standing = Difference.objects.filter(workspace=self.workspace_id, agreed_at=None)
        changed = standing.filter(our_side.CHANGED).order_by("pk").values_list("pk", flat=True)
        last = 0
        while True:
            with scope.within(self.workspace_id):
                if not (page := list(changed.filter(pk__gt=last)[:BATCH])):
                    return
                self.report.closed += differences.compare_again(
                    id_list(Difference, page), self.context
                )
            last = page[-1]

    def _record(self, cases: Sequence[Case]) -> None:
        report, recorded = self.report, differences.record(cases, self.context)
        report.opened += recorded.opened
        report.closed += recorded.closed
        report.resolved += len(recorded.resolved)
        for outcome, stake, currency, *_ in (case.verdict for case in cases):
            total = report.totals[outcome]
            total["count"] += 1
            if stake:
                total["amounts"][currency] = total["amounts"].get(currency, 0) + stake
        listed = (case for case in cases if case.verdict.outcome in LISTED)
        insert_all([self._finding(case, recorded) for case in listed])

    def _finding(self, case: Case, recorded: differences.Recorded) -> Finding:
        (ours, theirs), verdict = case.pair, case.verdict
        difference_id = recorded.ids.get(case.pair.keys[0])
        return Finding(
            workspace_id=self.workspace_id,
            reconciliation_id=self.report.pk,
            outcome=verdict.outcome,
            provider_ref=case.pair.provider_ref,
            payment_id=ours.pk if ours else None,
            difference_id=difference_id,
            at=theirs.created_at if theirs else ours.at if ours else self.report.at,
            why=verdict.why,
            stake=verdict.stake,
            currency=verdict.currency,
            resolved=difference_id in recorded.resolved,
        )


def _unless_among(foreign_ids: set[str], case: Case) -> Case:
    ours, theirs = case.pair
    if ours or not theirs or foreign_ids.isdisjoint(theirs.ids):
        return case
    return case._replace(verdict=Verdict(Outcome.ELSEWHERE, theirs.kept, theirs.currency))
