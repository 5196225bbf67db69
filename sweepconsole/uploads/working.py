"""The runner's side: delete old uploads, and carry out the step whose turn it is.

An import commits together with its upload's `done`, so it happens once or not at all. A step whose
process died is begun again, up to `MOST_TRIES` times in all.
"""

import io
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from django.contrib.auth.models import User
from django.db import InterfaceError, OperationalError
from django.db.models import F
from django.utils import timezone

from sweepconsole.transfer import TYPES
from sweepconsole.transfer.comparing import Comparison
from sweepconsole.transfer.files import Import, Progress, Source
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.uploads import actions, progress
from sweepconsole.uploads.models import Purpose, Status, Upload, may_upload
from sweeps import Context
from sweeps.db import retries, scope
from sweeps.formats.base import Notes, Outcome
from sweeps.journal import events
from sweeps.problems import Problem
from sweeps.text.escaping import storable

logger = logging.getLogger(__name__)

MOST_TRIES = 3
RESULTS = ("created", "updated", "unchanged")


class Stopping(BaseException):
    """The runner is shutting down. No `except Exception` can swallow this."""


def work(is_stopping: Callable[[], bool]) -> None:
    # Not a pass of housekeeping, which leaves observing workspaces alone, and so most new ones.
    now = timezone.now()
    untidy = Upload.objects.expired(now).values_list("workspace", flat=True)
    for workspace_id in retries.read_all_workspaces(lambda: set(untidy.all())):
        with scope.within(workspace_id):
            actions.expire(Upload.objects.filter(workspace=workspace_id), now)
    waiting = Upload.objects.waiting().select_related("workspace").in_turn()
    if next_up := retries.read_all_workspaces(waiting.first):
        _try(next_up, is_stopping)


def _try(upload: Upload, is_stopping: Callable[[], bool]) -> None:
    with scope.within(upload.workspace_id):
        if not upload.unchanged.update(tries=F("tries") + 1, changed_at=timezone.now()):
            return
    try:
        _carry_out(upload, is_stopping)
    except Stopping:
        with scope.within(upload.workspace_id):
            upload.unchanged.update(tries=upload.tries, progress={})
    except (OperationalError, InterfaceError, retries.DatabaseUnavailable):
        raise  # The runner logs these, and the step is begun again.
    except Problem as problem:
        _fail(upload, str(problem))
    except Exception:  # One file must not stop the others.
        logger.exception("Upload %s failed.", upload.pk)
        _fail(upload, "Something went wrong. The runner has logged why.")


def _carry_out(upload: Upload, is_stopping: Callable[[], bool]) -> None:
    if upload.tries >= MOST_TRIES:
        raise Problem(
            f"The runner was interrupted {MOST_TRIES} times while working on this file. "
            "It stops after an hour, and its log may say more. Try again, or try a smaller file."
        )
    user = User.objects.filter(pk=upload.user_id).first()
    if user is None or not may_upload(user, upload.workspace, upload.purpose):
        raise Problem(f"{upload.actor} no longer has the role that this needs.")
    logger.info("Upload %s to %s: %s", upload.pk, upload.workspace.slug, upload.status)
    with tempfile.TemporaryFile() as file, progress.published(upload) as publish:

        def report(step: str, done: int, total: int | None) -> None:
            if is_stopping():
                raise Stopping
            scanned.reporting = step == progress.SCANNING
            publish(step, done, total)

        with scope.within(upload.workspace_id):
            actions.copy(upload, file)
        scanned = progress.Scanned(file, report)
        step = _Step(upload, user, io.BufferedReader(scanned), report)
        if upload.purpose == Purpose.COMPARE:
            step.compare()
        else:
            step.import_records()


@dataclass(frozen=True)
class _Step:
    upload: Upload
    user: User
    file: IO[bytes]
    report: Progress

    def import_records(self) -> None:
        upload, is_preview = self.upload, self.upload.status == Status.PREVIEWING
        mapping = Mapping.model_validate_json(upload.mapping) if upload.mapping else None
        outcome = Import(
            workspace=upload.workspace.slug,
            confined=True,
            update=upload.options["update"],
            dry_run=is_preview,
            by=self.user.username,
            progress=self.report,
            before_commit=self._record_import,
        ).run([Source(self.file, upload.name, mapping)])
        if outcome.errors.count:
            _end(upload, Status.FAILED, {"errors": _listed(outcome.errors)})
        elif is_preview:
            _end(upload, Status.READY, _summary(outcome))

    def _record_import(self, outcome: Outcome) -> None:
        upload, context = self.upload, Context(timezone.now(), self.user.username)
        counts = {how: sum(outcome.counts[name, how] for name in TYPES) for how in RESULTS}
        result, previewed = _summary(outcome), upload.result["previewed"]
        if any(result[name] != previewed[name] for name in actions.FORETOLD):
            result["previewed"] = previewed
        with scope.within(upload.workspace_id):
            if not actions.end_step(upload, Status.DONE, result, context.now):
                raise Problem("Another runner has imported this file.")
            payload = {"file": upload.name, **counts}
            events.record_one(upload.workspace, "file.imported", context, payload)

    def compare(self) -> None:
        upload, user = self.upload, self.user
        period: dict[str, Any] = {
            name: datetime.fromisoformat(text) for name, text in upload.options.items() if text
        }
        comparison = Comparison(workspace=upload.workspace, progress=self.report, **period)
        mapping = Mapping.model_validate_json(upload.mapping)
        context = Context(timezone.now(), user.username, reason=f"From {upload.name}")
        if report := comparison.run(self.file, upload.name, mapping, context):
            _end(upload, Status.DONE, {"report": report.pk, "remarks": _listed(comparison.remarks)})
        else:
            _end(upload, Status.FAILED, {"errors": _listed(comparison.errors)})


def _summary(outcome: Outcome) -> dict[str, Any]:
    counts = ([name, *(outcome.counts[name, how] for how in RESULTS)] for name in TYPES)
    return {
        "counts": [row for row in counts if any(row[1:])],
        "opened": sorted(map(list, outcome.opened.items())),
        "remarks": _listed(outcome.remarks),
        "ignored": _listed(outcome.ignored),
    }


def _listed(notes: Notes) -> dict[str, Any]:
    first = list(map(storable, notes.first))
    return {"first": first, "count": notes.count, "more": notes.count - len(first)}


def _fail(upload: Upload, why: str) -> None:
    with scope.within(upload.workspace_id):
        actions.fail(upload, why, timezone.now())


def _end(upload: Upload, status: Status, result: dict[str, Any]) -> None:
    with scope.within(upload.workspace_id):
        actions.end_step(upload, status, result, timezone.now())
