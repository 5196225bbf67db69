"""Files that are uploaded in the console, and the runner's work on them."""

import io

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.utils import timezone

from sweepconsole.uploads import actions
from sweepconsole.uploads.models import Upload
from sweeps.runner import jobs, tasks
from tests.support.product import as_application

STRIPE_HEADER = (
    "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,PaymentIntent ID,Status,"
    "Dispute Status,Invoice ID,Checkout Session ID\n"
)


def attached(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def send(client, content, mapping="stock", *, name="stock.csv", to="import", **fields):
    form = {"file": attached(name, content), "mapping": mapping, **fields}
    return client.post(f"/uploads/{to}/acme/", form)


def work():
    """Do what the runner does, until nothing waits."""
    with as_application():
        for _ in range(20):
            if not jobs.waiting():
                return
            tasks.run_job("uploads")
    raise AssertionError("An upload is stuck.")


@transaction.atomic
def previewed(workspace, user, name):
    upload = Upload(workspace=workspace, user=user, actor=user.username, name=name)
    upload.purpose, upload.status, upload.changed_at = "import", "ready", timezone.now()
    upload.options = {"update": False}
    actions.receive(upload, io.BytesIO(b'{"type": "stock", "sku": "UPLOADED", "on_hand": 1}'))
    return upload
