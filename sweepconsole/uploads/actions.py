"""An upload's changes of state. Each is guarded by the step it expects, so it happens once."""

from datetime import datetime
from typing import IO, Any

from sweepconsole.uploads.models import Piece, Status, Upload
from sweeps.problems import Problem

PIECE = 2**20  # Bytes.
MOST_UNFINISHED = 10  # In one workspace.


def receive(upload: Upload, file: IO[bytes]) -> None:
    others = Upload.objects.filter(workspace=upload.workspace)
    others.expired(upload.changed_at).delete()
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
        status=Status.WORKING, user=user, actor=user.get_username(), changed_at=now, result={}
    )


def discard(upload: Upload) -> None:
    idle = upload.row.filter(tries=0).exclude(status=Status.DONE).select_for_update()
    if not idle.exists():
        raise Problem("It is too late to discard it, since the runner has begun.")
    upload.delete()


def end_step(upload: Upload, status: Status, result: dict[str, Any], now: datetime) -> bool:
    """False if the step had ended already. The file is kept only for a person to confirm."""
    changes = {"result": result, "changed_at": now, "tries": 0, "progress": {}}
    if not upload.unchanged.update(status=status, **changes):
        return False
    if status != Status.READY:
        Piece.objects.filter(upload=upload).delete()
    return True
