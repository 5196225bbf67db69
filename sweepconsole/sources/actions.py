"""Every change to a finding, each with its event. They run in the caller's transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from sweepconsole.sources import names
from sweepconsole.sources.models import OPEN, TO_APPROVE, Finding, Scan, Status
from sweepconsole.sources.rules import values
from sweeps import Context
from sweeps.db.sql import among, assign, changed, id_list, locked, pks_of, update_all
from sweeps.declare.passes import find_sweep
from sweeps.engine import outages
from sweeps.journal import events, exceptions
from sweeps.models import Backoff, Held, Operation, Release, Run, SweepException
from sweeps.problems import Problem
from sweeps.scheduling import run_requests

ROW_CHANGED = "The row changed."
_INFERRED = "The outcome is inferred: a repair was sent, and the row no longer matches."


def approve(findings: QuerySet[Finding], context: Context) -> str:
    """Run the repair that the finding's page shows, unless the row has changed since."""
    findings = locked(findings, TO_APPROVE)
    if not pks_of(findings):
        raise Problem("It no longer waits for approval.")
    findings.update(approved_at=context.now, approved_by=context.actor, due_at=context.now)
    findings.exclude(ask_at=None).update(ask_at=context.now)
    request_run(findings[0], context)
    return "Approved. The repair runs in a moment, if the row still matches."


def request_run(finding: Finding, context: Context) -> None:
    if sweep := find_sweep(finding.source_name):
        run_requests.file(sweep, Run.Trigger.CHANGE, Context(context.now), finding.workspace_id)


def replace(rule: str, findings: QuerySet[Finding], why: str, context: Context) -> None:
    """If a repair may have arrived, `sent_at` makes the row's next finding wait for a person."""
    findings = locked(findings, OPEN)
    own = among("record_id", [str(pk) for pk in pks_of(findings)])
    calls = Operation.objects.filter(own, pass_name=names.of_pass("repair", rule))
    arrived = calls.filter(Q(answered_at=None, is_unsent=False) | Q(answer__outcome="accepted"))
    sent = id_list(Finding, map(int, arrived.values_list("record_id", flat=True)))
    assign(sent, sent_at=context.now)
    ended = changed(findings, OPEN, status=Status.REPLACED, closed_at=context.now)
    events.record(ended, "finding.replaced", context, {"why": why})


def clear(conditions: Mapping[int, dict[str, bool] | None], context: Context) -> None:
    """Close findings whose rows no longer match, given which conditions each row still meets."""
    findings = locked(id_list(Finding, conditions), OPEN)
    sent = findings.exclude(sent_at=None)
    record_repairs([(each, {"outcome": "repaired", "inferred": True}) for each in sent], context)
    ended = changed(findings, OPEN, status=Status.CLEARED, closed_at=context.now)
    update_all([Finding(pk=pk, conditions=conditions[pk]) for pk in pks_of(ended)], ["conditions"])
    events.record(ended, "finding.cleared", context, {"why": "The row no longer matches."})


def record_repairs(answers: Sequence[tuple[Finding, Mapping[str, Any]]], context: Context) -> None:
    """A repair counts even if a scan has closed its finding since, as one does after a crash."""
    by_outcome = defaultdict(list)
    for finding, answer in answers:
        by_outcome[answer["outcome"]].append((finding, answer))

    def having(outcome: str) -> QuerySet[Finding]:
        return id_list(Finding, (finding.pk for finding, _ in by_outcome[outcome]))

    if repaired := by_outcome["repaired"]:
        assign(having("repaired"), status=Status.REPAIRED, closed_at=context.now)
        payloads = [(finding.pk, _payload(finding, answer)) for finding, answer in repaired]
        events.record_each(Finding, payloads, "finding.repaired", context)
    if by_outcome["accepted"]:
        assign(having("accepted"), sent_at=context.now)
        events.record(having("accepted"), "finding.repair_accepted", context)
    if replaced := by_outcome["replaced"]:
        replace(replaced[0][0].rule, having("replaced"), ROW_CHANGED, context)
    if cleared := by_outcome["cleared"]:
        clear({finding.pk: answer.get("conditions") for finding, answer in cleared}, context)


def _payload(finding: Finding, answer: Mapping[str, Any]) -> dict[str, Any]:
    inferred = {"why": _INFERRED, "inferred": True} if answer.get("inferred") else {}
    approved = {"approved_by": finding.approved_by} if finding.approved_by else {}
    row = values.all_readable(finding.columns)
    return {"rule": finding.rule, "old": answer.get("old", {}), "row": row, **inferred, **approved}


def retire(rule: str, workspace_id: int, why: str, context: Context) -> None:
    """End all that one version of a rule left: findings, calls, back-offs and exceptions."""
    own = {
        "workspace": workspace_id,
        "pass_name__in": [names.of_pass(v, rule) for v in names.VERBS],
    }
    findings = locked(Finding.objects.filter(OPEN, workspace=workspace_id, rule=rule))
    calls = Operation.objects.unfinished().filter(**own)
    for call in calls.filter(is_unsent=False, refused=False):
        called = Finding.objects.filter(pk=call.record_id)
        if call.answered_at:
            record_repairs([(each, call.answer) for each in called], context)
        else:
            message = f"A repair was sent, and its outcome is unknown. {why} Check the row."
            exceptions.open_for(called, names.REPAIR_UNKNOWN, message, context)
    calls.update(finished_at=context.now)
    replace(rule, findings, why, context)
    for model in (Backoff, Release, Held):
        model.objects.filter(**own).delete()
    exceptions.close(SweepException.objects.open().filter(**own), why, context)


def forget(scans: QuerySet[Scan], context: Context) -> None:
    """Retire rules that have left the file. A source's outages end with its last rule."""
    why = "The rule was removed."
    for scan in scans:
        retire(scan.rule, scan.workspace_id, why, context)
        exceptions.close_for(scan.row, names.ROWS_SKIPPED, why, context)
        scan.delete()
        source = scan.rule.partition(".")[0]
        others = Scan.objects.filter(workspace=scan.workspace_id, rule__startswith=f"{source}.")
        for service in () if others.exists() else (source, names.of_api(source)):
            outages.reset(service, scan.workspace_id, why, context)
