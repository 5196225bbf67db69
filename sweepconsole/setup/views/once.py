"""Detect a reload of a form whose response shows a secret, and which therefore cannot redirect.

Each rendered form has a random key, and the session remembers the keys that were used. The secret
itself appears only in the one response, never in a session or a cookie.
"""

from django.http import HttpRequest

USED = "used_form_keys"
REMEMBERED = 100


def is_repeat(request: HttpRequest) -> bool:
    return request.POST.get("form_key") in request.session.get(USED, [])


def remember(request: HttpRequest, key: str) -> None:
    if key:
        request.session[USED] = [*request.session.get(USED, []), key][-REMEMBERED:]
