"""Open and close exceptions, and keep their causes' counts up to date.

A unique constraint allows at most one open exception per kind, pass and record. Every function here
runs in its caller's transaction.
"""

import hashlib
import re
import traceback
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from sweeps.db.sql import Statement, among, any_row, compiled, insert_from, listed, probed
from sweeps.declare import values
from sweeps.declare.context import Context
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import find_record_type, record_type
from sweeps.journal import owners
from sweeps.models import Attempt, Cause, Incident, Severity, SweepException
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.text.errors import describe
from sweeps.text.escaping import storable

LARGEST_STAKE = 10**17  # A larger amount is left out, or storing it could fail the report.

# Quoted text, email addresses and words with a digit: what differs between records with one cause.
_RECORD_DETAILS = re.compile(
    r"""(?<!\w)(?:"[^"]*"|'[^']*')|[\w.+-]+@[\w.-]*\w|[\w-]*\d(?:[\w-]|[.,:]\d)*"""
)


@dataclass(frozen=True)
class Subject:
    """What an exception is about."""

    kind: str
    workspace_id: int | None = None
    pass_name: str = ""
    record_type: str = ""
    record_id: str = ""

    def open_exceptions(self) -> SweepExceptionQuerySet:
        about = SweepException.objects.filter(**asdict(self))
        return about.open_by_record() if self.record_type else about.open()


def open_for(
    records: QuerySet[Any],
    kind: str,
    message: str,
    context: Context,
    *,
    severity: str = Severity.WARNING,
    payload: Any = None,
    stake: Any = None,
    pass_name: str = "",
) -> None:
    """Open an exception for each record that has none of this kind, without loading the records.

    `payload` is a dictionary, or an expression over the records such as `JSONObject`. `stake` is
    the amount at risk, if that is not the record's own value. Given a payload, exceptions that are
    already open get the new payload, message and stake.
    """
    if listed(records) == []:
        return
    type_, message = record_type(records.model), storable(message)
    if payload:
        own = records.alias(sweeps_key=type_.key_sql).filter(sweeps_key=OuterRef("record_id"))
        fresh = payload if isinstance(payload, dict) else Subquery(own.values_list(payload))
        new: dict[str, Any] = {"payload": fresh, "message": message, "last_seen_at": context.now}
        if stake is not None:
            new["stake"] = stake if isinstance(stake, int) else Subquery(own.values_list(stake))
        _about(records, kind).update(**new)
    stake_fields: dict[str, Any] = {}
    if type_.value:
        amount, currency = map(F, type_.value)
        stake_fields = {"stake": amount if stake is None else stake, "currency": currency}
    workspace_ids = records.order_by().annotate(sweeps_workspace_id=type_.workspace_sql)
    for workspace_id in workspace_ids.values_list("sweeps_workspace_id", flat=True).distinct():
        cause = _cause(Subject(kind, workspace_id, pass_name), severity, "", message, context)
        opened = insert_from(
            SweepException,
            type_.within(records, workspace_id),
            ignore_conflicts=True,
            workspace=workspace_id,
            kind=kind,
            severity=severity,
            pass_name=pass_name,
            record_type=type_.label,
            record_id=type_.key_sql,
            record_ref=type_.ref_sql,
            cause=cause.pk,
            message=message,
            payload=payload or {},
            opened_at=context.now,
            last_seen_at=context.now,
            **stake_fields,
        )
        _count_opened(cause, opened, context)


def close_for(
    records: QuerySet[Any], kind: str, resolution: str, context: Context, *, when: Q | None = None
) -> None:
    """Close the records' exceptions of this kind. `when` narrows the records.

    Usually an id list has no open exception, and then `when` is not evaluated.
    """
    pks = listed(records)
    if pks is None or (pks and _have_open(record_type(records.model), pks=pks, kind=kind)):
        close(_about(records.filter(when or Q()), kind), resolution, context)


@compiled
def _have_open(type_: RecordType, *, pks: list[Any], kind: str) -> Statement[bool]:
    records = type_.model._base_manager.filter(among("pk", pks)).alias(sweeps_key=type_.key_sql)
    still_open = SweepException.objects.open_by_record().filter(
        record_id=OuterRef("sweeps_key"), record_type=type_.label, kind=kind
    )
    return any_row(records.filter(probed(still_open)))


def report(
    subject: Subject,
    message: str,
    context: Context,
    *,
    ref: str = "",
    severity: str = Severity.ERROR,
    error_type: str = "",
    payload: dict[str, Any] | None = None,
) -> SweepException:
    """Open the subject's exception, or bring the open one up to date."""
    message = storable(message)
    exception = subject.open_exceptions().select_for_update().first() or SweepException(
        **asdict(subject),
        **_stake_fields(subject),
        record_ref=ref,
        severity=severity,
        opened_at=context.now,
    )
    general = re.sub(rf"(?<!\w){re.escape(ref)}(?!\w)", "…", message) if ref else message
    cause = _cause(subject, severity, error_type, general, context)
    moved = exception.cause_id != cause.pk
    _count_opened(cause, int(moved), context)
    if moved and exception.pk:
        if exception.owner and not (cause.owner or cause.open_count):
            owners.assign(Cause.objects.filter(pk=cause.pk), exception.owner, context)
        if acknowledged_by := exception.cause.acknowledged_by:
            Cause.objects.filter(pk=cause.pk, open_count=1).update(acknowledged_by=acknowledged_by)
        _count_closed(exception.cause_id, 1)
        # Only the wording changed, so alert neither that the old cause ended nor that one began.
        if not Incident.objects.filter(cause=cause).exists():
            emptied = Incident.objects.filter(cause=exception.cause_id, cause__open_count=0)
            emptied.update(cause=cause)
    exception.cause = cause
    exception.message = message
    exception.payload |= payload or {}
    exception.last_seen_at = context.now
    exception.save()
    return exception


def report_error(subject: Subject, error: Exception, context: Context, *, ref: str = "") -> None:
    """Report a failure, and keep this attempt with its traceback."""
    message, error_type = describe(error), type(error).__name__
    payload = {"error": message, "error_type": error_type}
    exception = report(subject, message, context, ref=ref, error_type=error_type, payload=payload)
    trace = storable("".join(traceback.format_exception(error)), limit=20_000)
    add_attempt(exception, context, error=f"{error_type}: {message}", traceback=trace)


def add_attempt(exception: SweepException, context: Context, **outcome: Any) -> None:
    Attempt.objects.create(
        workspace_id=exception.workspace_id,
        exception=exception,
        run=context.run,
        at=context.now,
        actor=context.actor,
        **outcome,
    )


def close(exceptions: QuerySet[SweepException], resolution: str, context: Context) -> int:
    """Close the exceptions that are still open, and return how many there were."""
    still_open = exceptions.filter(closed_at__isnull=True).order_by("pk").select_for_update()
    causes = dict(still_open.values_list("pk", "cause"))
    if causes:
        owner = Subquery(Cause.objects.filter(pk=OuterRef("cause")).values("owner"))
        SweepException.objects.filter(among("pk", causes)).update(
            closed_at=context.now, closed_by=context.actor, resolution=resolution, last_owner=owner
        )
    for cause_id, count in sorted(Counter(causes.values()).items()):
        _count_closed(cause_id, count)
    return len(causes)


def _about(records: QuerySet[Any], kind: str) -> SweepExceptionQuerySet:
    type_ = record_type(records.model)
    # Read the keys first: with stale statistics, a subquery can run once per open exception.
    by_key = among("record_id", records.order_by().values_list(type_.key_sql, flat=True))
    return SweepException.objects.open().filter(by_key, kind=kind, record_type=type_.label)


def _stake_fields(subject: Subject) -> dict[str, Any]:
    type_ = find_record_type(subject.record_type)
    stakes = values.stakes(type_.records([subject.record_id])) if type_ else {}
    for currency, stake in stakes.items():
        if abs(stake) < LARGEST_STAKE:
            return {"stake": stake, "currency": currency}
    return {}


def _cause(
    subject: Subject, severity: str, error_type: str, message: str, context: Context
) -> Cause:
    pattern = _RECORD_DETAILS.sub("…", message.partition("\n")[0][:300])
    identity = "\n".join([subject.kind, subject.pass_name, error_type, pattern])
    # The lock keeps housekeeping from pruning the cause before its new exception commits.
    causes = Cause.objects.filter(workspace=subject.workspace_id).select_for_update(no_key=True)
    cause, _ = causes.get_or_create(
        fingerprint=hashlib.sha256(identity.encode()).hexdigest(),
        defaults={
            "workspace_id": subject.workspace_id,
            "kind": subject.kind,
            "severity": severity,
            "pass_name": subject.pass_name,
            "error_type": error_type,
            "pattern": pattern,
            "first_seen_at": context.now,
            "last_seen_at": context.now,
        },
    )
    if cause.severity == Severity.INFO != severity:  # Upgrade it, or no alert would be sent.
        cause.severity = severity
        cause.save(update_fields=["severity"])
    return cause


def _count_opened(cause: Cause, opened: int, context: Context) -> None:
    Cause.objects.filter(pk=cause.pk).update(
        open_count=F("open_count") + opened,
        total=F("total") + opened,
        last_seen_at=context.now,
        **{"since": context.now, "acknowledged_by": ""} if opened and not cause.open_count else {},
    )


def _count_closed(cause_id: int, closed: int) -> None:
    Cause.objects.filter(pk=cause_id).update(open_count=F("open_count") - closed)
