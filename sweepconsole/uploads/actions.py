"""An upload's changes of state. Each is guarded by the step it expects, so it happens once."""

from datetime import datetime
from typing import IO, Any

from sweepconsole.uploads.models import Piece, Status, Upload, UploadQuerySet
from sweeps.problems import Problem
from sweeps.text.escaping import storable

PIECE = 2**20  # Bytes.
MOST_UNFINISHED = 10  # In one workspace.
FORETOLD = ("counts", "opened")  # What an import is checked against in its preview.


def receive(upload: Upload, file: IO[bytes]) -> None:
    others = Upload.objects.filter(workspace=upload.workspace)
    expire(others, upload.changed_at)
    if others.unfinished().count() >= MOST_UNFINISHED:
        raise Problem(f"{MOST_UNFINISHED} uploads are unfinished. Discard one, or wait for them.")
    upload.save()
    while content := file.read(PIECE):
        upload.pieces.create(workspace=upload.workspace, content=content)


def copy(upload: Upload, file: IO[bytes]) -> None:
    for pk in upload.pieces.order_by("pk").values_list("pk", flat=True):
        file.write(upload.pieces.get(pk=pk).content)


def confirm(upload: Upload, user: Any, now: datetime) -> None:
    upload.row.filter(status=Status.READY).update(
        status=Status.WORKING,
        user=user,
        actor=user.get_username(),
        changed_at=now,
        result={"previewed": {name: upload.result.get(name) for name in FORETOLD}},
    )


def discard(upload: Upload) -> None:
    idle = upload.row.filter(tries=0).exclude(status=Status.DONE).select_for_update()
    if not idle.exists():
        raise Problem("It is too late to discard it, since the runner has begun.")
    upload.delete()


def expire(uploads: UploadQuerySet, now: datetime) -> None:
    """One that still waits for the runner fails instead, so that its page can say so."""
    for upload in uploads.expired(now).waiting():
        fail(upload, "No runner finished this within a day, so the file was deleted.", now)
    uploads.expired(now).delete()


def fail(upload: Upload, why: str, now: datetime) -> None:
    errors = {"first": [storable(why)], "count": 1, "more": 0}
    end_step(upload, Status.FAILED, {"errors": errors}, now)


def end_step(upload: Upload, status: Status, result: dict[str, Any], now: datetime) -> bool:
    """False if the step had ended already. The file is kept only for a person to confirm."""
    changes = {"result": result, "changed_at": now, "tries": 0, "progress": {}}
    if not upload.unchanged.update(status=status, **changes):
        return False
    if status != Status.READY:
        Piece.objects.filter(upload=upload).delete()
    return True
