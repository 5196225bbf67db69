"""Exceptions, the causes that group them, and the attempts that they record."""

from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import Case, OuterRef, Q, Subquery, Value, When
from django.db.models.functions import Cast, Coalesce, Concat, NullIf
from django.urls import reverse
from django.utils.text import capfirst

from sweeps.db.sql import probed
from sweeps.declare.registry import find_record_type
from sweeps.models.events import weak_link
from sweeps.models.progress import Backoff
from sweeps.models.workspaces import WORKSPACE_OR_ZERO, Scoped


def _in_words(name: str) -> str:
    """A pass's full name, or a model's label, without its first part."""
    return name.partition(".")[2].replace("_", " ")


def _open_index(name: str, fields: list[str], condition: Q | None = None) -> models.Index:
    """A partial index on the open exceptions."""
    condition = Q(closed_at__isnull=True) & (condition or Q())
    return models.Index(fields=fields, condition=condition, name=f"sweeps_exception_{name}")


class Severity(models.TextChoices):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Cause(Scoped):
    """A workspace's exceptions with one fingerprint. Its totals remain after they are pruned."""

    fingerprint = models.CharField(max_length=64)
    kind = models.CharField(max_length=64)
    severity = models.CharField(max_length=16, choices=Severity)
    pass_name = models.CharField(max_length=200, blank=True)
    error_type = models.TextField(blank=True)
    pattern = models.TextField()
    open_count = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    owner = models.TextField(blank=True)  # A username. See `journal.owners`.
    # These two are reset when an exception opens while the cause has no other open.
    since = models.DateTimeField(null=True, blank=True)
    acknowledged_by = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("fingerprint", WORKSPACE_OR_ZERO, name="sweeps_one_cause")
        ]
        # Read to find the cause that an attention item stands for.
        indexes = [models.Index(fields=["workspace"], name="sweeps_cause_of_workspace")]

    def __str__(self) -> str:
        return self.pattern

    def get_absolute_url(self) -> str:
        return reverse("sweeps:cause", args=[self.fingerprint])

    @property
    def title(self) -> str:
        titles = {
            SweepException.RECORD_FAILED: "Records are parked in “{}”",
            SweepException.BRAKE_HELD: "The brake has stopped “{}”",
            SweepException.PASS_FAILED: "The pass “{}” is failing",
        }
        if self.kind not in titles:
            return self.kind.replace("_", " ").capitalize()
        return titles[self.kind].format(_in_words(self.pass_name))


class SweepExceptionQuerySet(models.QuerySet["SweepException"]):
    def open(self) -> Self:
        return self.filter(closed_at__isnull=True)

    def open_by_record(self) -> Self:
        """Like `open`, for a search by `record_id` that is made once for each of many records.

        This wording rules out the partial indexes. If few exceptions were open when PostgreSQL took
        its statistics, they all look empty to it, and it would read a whole one for each record.
        """
        return self.filter(Case(When(closed_at=None, then=True), default=False))

    def pressing(self, now: datetime) -> Self:
        """Open, more than informational, and not snoozed."""
        return self.open().exclude(severity=Severity.INFO).exclude(snoozed_until__gt=now)

    def owned_by(self, name: str) -> Self:
        when_closed = Q(closed_at__isnull=False, last_owner=name)
        return self.filter(Q(closed_at=None, cause__owner=name) | when_closed)

    def with_recurrence(self) -> Self:
        same = {name: OuterRef(name) for name in ("record_id", "record_type", "kind", "pass_name")}
        earlier = SweepException.objects.alias(workspace_or_zero=WORKSPACE_OR_ZERO).filter(
            workspace_or_zero=Coalesce(
                OuterRef("workspace"), 0, output_field=models.BigIntegerField()
            ),
            pk__lt=OuterRef("pk"),
            **same,
        )
        return self.annotate(recurs_from=Subquery(earlier.order_by("-pk").values("pk")[:1]))

    def with_backoff(self) -> Self:
        backoff = Backoff.objects.filter(
            pass_name=OuterRef("pass_name"), record_id=OuterRef("record_id")
        )
        parked = probed(backoff.parked())
        return self.annotate(parked=parked, next_try_at=Subquery(backoff.values("next_try_at")))


class SweepException(Scoped):
    """A stored report that something needs a look. Only `journal.exceptions` opens or closes it."""

    # The engine's own kinds. Watches and actions define others.
    RECORD_FAILED = "record_failed"
    PASS_FAILED = "pass_failed"
    BRAKE_HELD = "brake_held"
    SERVICE_UNAVAILABLE = "service_unavailable"
    STOPPAGES = (PASS_FAILED, BRAKE_HELD, SERVICE_UNAVAILABLE)
    ENGINE_KINDS = (RECORD_FAILED, *STOPPAGES)
    # Its name in the audit log: its number, and its record or else its pass, as in `#7 o-1001`.
    NAME = Concat(
        Value("#"),
        Cast("pk", models.TextField()),
        Value(" "),
        Coalesce(NullIf("record_ref", Value("")), "pass_name", output_field=models.TextField()),
        output_field=models.TextField(),
    )

    kind = models.CharField(max_length=64)
    severity = models.CharField(max_length=16, choices=Severity)
    pass_name = models.CharField(max_length=200, blank=True)
    record_type = models.CharField(max_length=200, blank=True)
    record_id = models.TextField(blank=True)
    record_ref = models.TextField(blank=True)
    cause = models.ForeignKey(Cause, models.PROTECT, related_name="exceptions")
    message = models.TextField()
    payload = models.JSONField(default=dict, blank=True)
    stake = models.BigIntegerField(null=True, blank=True)  # In minor units of `currency`.
    currency = models.TextField(blank=True)
    opened_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    snoozed_until = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(null=True, blank=True, db_index=True)
    closed_by = models.TextField(blank=True)
    resolution = models.TextField(blank=True)
    last_owner = models.TextField(blank=True)  # Its cause's owner when it closed.
    # The stake, or 0, when an alert last covered it. Empty if none has.
    alerted_stake = models.BigIntegerField(null=True, blank=True)

    objects = SweepExceptionQuerySet.as_manager()

    class Meta:
        verbose_name = "exception"
        constraints = [
            models.UniqueConstraint(
                "record_id",
                "record_type",
                "kind",
                "pass_name",
                WORKSPACE_OR_ZERO,
                condition=Q(closed_at__isnull=True),
                name="sweeps_one_open_exception",
            )
        ]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="sweeps_exception_list"),
            # Read by a record's page, `open_by_record` and `with_recurrence`.
            models.Index(fields=["record_id", "record_type"], name="sweeps_exception_of_record"),
            _open_index("snoozed", ["snoozed_until"], Q(snoozed_until__isnull=False)),
            # Read by each run, to close the exceptions of records that are no longer due.
            _open_index("of_pass", ["pass_name", "kind"]),
            # Read for a cause's money at stake, and to tell whether it needs a person.
            _open_index("of_cause", ["cause", "currency", "stake", "workspace"]),
            # Read for the count of `pressing` exceptions, on every page.
            _open_index("pressing", ["workspace", "snoozed_until"], ~Q(severity="info")),
            # Read for a cause's trend.
            models.Index(fields=["opened_at"], name="sweeps_exception_opened"),
            # Read by `close_informational_exceptions`, and by their tab.
            _open_index("notice", ["opened_at"], Q(severity="info")),
        ]

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject}"

    def get_absolute_url(self) -> str:
        return reverse("sweeps:exception", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def owner(self) -> str:
        return self.cause.owner if self.is_open else self.last_owner

    @property
    def summary(self) -> str:
        return f"{self.subject}: {self.message}" if self.record_id else self.message

    @property
    def subject(self) -> str:
        if self.kind == self.SERVICE_UNAVAILABLE:
            return f"{self.record_ref} is unavailable"
        if not self.record_type:
            return _in_words(self.pass_name).capitalize()
        type_ = find_record_type(self.record_type)
        noun = capfirst(type_.noun if type_ else _in_words(self.record_type))
        return f"{noun} {self.record_ref}".strip()


class Attempt(Scoped):
    """One try recorded on an exception: a failure, or the success that closed the exception."""

    exception = models.ForeignKey(SweepException, models.CASCADE, related_name="attempts")
    run = weak_link("sweeps.Run")
    at = models.DateTimeField(db_index=True)
    actor = models.TextField()
    succeeded = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    traceback = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.error or "Succeeded"
