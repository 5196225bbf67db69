"""A write that is repeated with the same `Idempotency-Key` takes effect once.

Locking the key, making the change and storing the answer are one transaction. So a crash never
leaves a key locked, and a refused request, which changed nothing, can reuse its key.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

from django.db.models import Model
from django.http import HttpResponse
from django.utils import timezone

from commerce.models import RequestKey
from sweeps.toolkit.api import Rejected, Request, Routes, has_hung_up
from sweeps.toolkit.db import try_lock
from sweeps.toolkit.formats import parse_json

M = TypeVar("M", bound=Model)

HEADER = "Idempotency-Key"
KEY = '^([!#-~]{1,200}|"[!#-~]{1,200}")$'


class KeyedRoutes(Routes[M]):
    extra = {
        "parameters": [
            {
                "in": "header",
                "name": HEADER,
                "required": True,
                "description": "Use a new key for each change, and the same key to retry it.",
                "schema": {"type": "string", "pattern": KEY},
            }
        ]
    }

    def write(self, request: Request, change: Callable[[], HttpResponse]) -> HttpResponse:
        key, fingerprint = _key(request), _fingerprint(request)
        got_lock = try_lock(f"request {request.workspace.pk} {key}")
        stored = RequestKey.objects.filter(workspace=request.workspace, key=key).first()
        if stored and stored.completed_at:
            return _replay(stored, fingerprint)
        if not got_lock or (stored and stored.expires_at > timezone.now()):
            message = "A request with this key is still running. Send it again in a moment."
            raise Rejected("in_flight", message, Retry_After="1")
        if has_hung_up(request):
            # The client's retry may have run first and been refused. Don't contradict that.
            raise Rejected("unavailable", "The connection was closed. Send the same request again.")

        response = change()
        entry = stored or RequestKey(workspace=request.workspace, key=key)
        entry.fingerprint = fingerprint
        entry.completed_at = entry.expires_at = request.context.now
        entry.answer = {"status": response.status_code, "body": response.text}
        entry.save()
        return response


def _key(request: Request) -> str:
    if not (key := request.headers.get(HEADER, "").strip()):
        message = f"Send an {HEADER} header, such as a UUID, so that a retry changes nothing twice."
        raise Rejected("idempotency_key_missing", message)
    if not re.fullmatch(KEY, key):
        rule = "up to 200 ASCII characters, with no spaces or inner quotes"
        raise Rejected("malformed", f"The {HEADER} must be {rule}.")
    return key.strip('"')


def _fingerprint(request: Request) -> str:
    """Ignores spacing and the order of fields, since a client may serialize a retry again."""
    body = None
    with suppress(ValueError):  # Nothing has validated the body if the operation takes none.
        body = parse_json(request.body.decode("utf-8-sig"))
    canonical = json.dumps([request.path_info, body or {}], sort_keys=True, default=str)
    return sha256(canonical.encode()).hexdigest()


def _replay(stored: RequestKey, fingerprint: str) -> HttpResponse:
    if stored.fingerprint != fingerprint or not {"status", "body"} <= stored.answer.keys():
        message = f"This {HEADER} was used for another request. Use a new one."
        raise Rejected("idempotency_key_reused", message)
    return HttpResponse(
        stored.answer["body"],
        "application/json",
        status=stored.answer["status"],
        headers={"Idempotent-Replayed": "true"},
    )
