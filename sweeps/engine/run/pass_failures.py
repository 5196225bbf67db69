"""Confine a failure of the pass itself, rather than of a record, to the fewest workspaces.

If the rule's query fails, the workspaces whose data breaks it are found by halving, and left out.
Each gets an exception. Any other failure opens one exception, for the installation.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from django.db.models import BigIntegerField, Q
from django.db.models.functions import Coalesce
from django.db.models.lookups import In

from sweeps.db import retries
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.engine.job import Job
from sweeps.engine.totals import log_fields
from sweeps.journal import exceptions
from sweeps.journal.redaction import redacted
from sweeps.models import SweepException, Workspace
from sweeps.text.errors import describe
from sweeps.text.wording import few

logger = logging.getLogger(__name__)

MOST_LEFT_OUT = 10  # If the query fails in more workspaces, the rule itself is broken.
_NOWHERE = -1  # No workspace has this id, so a query that fails for it fails on any data.


class Failures:
    """The errors of one pass itself in one run, by workspace."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.pass_ = job.pass_
        self.errors: dict[int | None, Exception] = {}
        self.everywhere = False

    def __bool__(self) -> bool:
        return bool(self.errors)

    def __contains__(self, workspace_id: int | None) -> bool:
        return self.everywhere or workspace_id in self.errors

    def add(self, workspace_id: int | None, error: Exception) -> None:
        error = redacted(error, self.pass_.record_type)
        about = log_fields(self.job, workspace_id)
        logger.error("%s failed: %s", self.pass_.full_name, describe(error), extra=about)
        self.errors.setdefault(workspace_id, error)

    @contextmanager
    def contained(
        self, workspace_id: int | None = None, *, then: Callable[[], None] | None = None
    ) -> Iterator[None]:
        """Catch an error. With `then`, it fails the pass in one workspace, and else everywhere."""
        try:
            yield
        except Exception as error:  # noqa: BLE001
            retries.reconnect()
            self.add(workspace_id, error)
            if then:
                then()
            else:
                self.everywhere = True

    @property
    def note(self) -> str:
        message = describe(next(iter(self.errors.values())))
        if self.everywhere:
            return message
        named = Workspace.objects.filter(pk__in=[*filter(None, self.errors)])
        installation = ["the installation"] if None in self.errors else []
        return f"In {few([*named.values_list('slug', flat=True), *installation])}: {message}"

    def report(self, ran_in: Callable[[int | None], bool] | None) -> None:
        """Open an exception per error, and close earlier exceptions wherever the pass succeeded."""
        about = {"kind": SweepException.PASS_FAILED, "pass_name": self.pass_.full_name}
        for pk, error in self.errors.items():
            subject = exceptions.Subject(workspace_id=pk, **about)
            self.job.write(pk, partial(exceptions.report_error, subject, error))
        if ran_in is None:
            return
        earlier = SweepException.objects.open().filter(**about)
        for pk in retries.read_all_workspaces(
            lambda: list(earlier.values_list("workspace", flat=True))
        ):
            if pk not in self and ran_in(pk):
                cleared = earlier.filter(workspace=pk)
                self.job.write(pk, partial(exceptions.close, cleared, "The pass ran again."))


def find_failing_workspaces(pass_: Pass, context: Context) -> dict[int | None, Exception]:
    """The workspaces in which the rule's query fails. Empty unless a few of them explain it."""
    found: dict[int | None, Exception] = {}

    def search(ids: Sequence[int | None]) -> None:
        try:
            pending = selection.pending(_narrowed(pass_, _among(pass_, ids)), context)
            retries.read_all_workspaces(partial(selection.backlogs, pass_, pending))
        except retries.DatabaseUnavailable:
            raise
        except Exception as error:  # noqa: BLE001
            if len(ids) == 1:
                found[ids[0]] = error
            elif len(found) <= MOST_LEFT_OUT:
                search(ids[: len(ids) // 2])
                search(ids[len(ids) // 2 :])

    search([_NOWHERE])
    if not found:
        search([None, *Workspace.objects.order_by("pk").values_list("pk", flat=True)])
    return {} if _NOWHERE in found or len(found) > MOST_LEFT_OUT else found


def without(pass_: Pass, workspace_ids: Sequence[int | None]) -> Pass:
    """The same pass, with a rule that excludes these workspaces' records."""
    return _narrowed(pass_, ~_among(pass_, workspace_ids))


def _among(pass_: Pass, workspace_ids: Sequence[int | None]) -> Q:
    workspace_or_zero = Coalesce(pass_.record_type.workspace_sql, 0, output_field=BigIntegerField())
    return Q(In(workspace_or_zero, [pk or 0 for pk in workspace_ids]))


def _narrowed(pass_: Pass, condition: Q) -> Pass:
    # The condition goes first, so that the database stops before the part that fails.
    when = {"Its workspace is included": condition, **pass_.due.when}
    return replace(pass_, due=replace(pass_.due, when=when))
