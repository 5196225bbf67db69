"""A form whose answer shows a secret cannot redirect, so a reload posts it again.

Each drawn form has its own key, and the session remembers the keys that have been used. The secret
itself is in the one response, and never in a session or a cookie.
"""

from django.http import HttpRequest

USED = "used_form_keys"
REMEMBERED = 100


def is_repeat(request: HttpRequest) -> bool:
    return request.POST.get("form_key") in request.session.get(USED, [])


def remember(request: HttpRequest, key: str) -> None:
    if key:
        request.session[USED] = [*request.session.get(USED, []), key][-REMEMBERED:]
