"""Encrypt sessions, which hold credentials for a while: a new TOTP secret, or a link's token.

A session is not a `Secret`: it is never re-encrypted, and without its key it simply ends.
"""

from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.signing import JSONSerializer
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac


class Serializer(JSONSerializer):
    def dumps(self, obj: Any) -> bytes:
        return _cipher().encrypt(super().dumps(obj))

    def loads(self, data: bytes) -> Any:
        is_plain = data.startswith(b"{")  # Version 0.1.0 only signed its sessions.
        return super().loads(data if is_plain else _cipher().decrypt(data))


def _cipher() -> MultiFernet:
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    derived = (salted_hmac("sessions", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet(Fernet(urlsafe_b64encode(each)) for each in derived)


def end_others(request: HttpRequest) -> None:
    """Sessions have no column for their user, so this reads them all. Call it rarely."""
    live = Session.objects.filter(expire_date__gt=timezone.now())
    others = live.exclude(pk=request.session.session_key).iterator()
    user = request.session[SESSION_KEY]
    own = [each.pk for each in others if each.get_decoded().get(SESSION_KEY) == user]
    Session.objects.filter(pk__in=own).delete()
