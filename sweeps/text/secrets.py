"""Hide known credentials in any text that is stored or logged, such as an error's message."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from django.conf import settings

HIDDEN = "[secret]"
SHORTEST = 8  # Hiding every "1" or "v2" in a URL would garble all messages.

# API tokens and webhooks' signing secrets, which are in the database and not in the settings.
_ISSUED = re.compile(r"swc_[\w-]{20,}|whsec_[\w+/=%]{20,}")
_TOKEN = re.compile(r"(?=.*[0-9A-Z])[^.]{16,}")  # Matches neither a host name nor plain words.
_known: set[str] = set()


def conceal(*secrets: str) -> None:
    """Register secrets to hide, also in their URL-quoted, JSON and `repr` forms."""
    for secret in filter(None, secrets):
        quoted = quote(secret, safe="", errors="replace")
        _known.update((secret, quoted, json.dumps(secret)[1:-1], repr(secret)[1:-1]))


def conceal_stored(*secrets: str) -> None:
    """For secrets that a workspace chose. Hiding a short one would garble everybody's messages."""
    conceal(*(each for each in secrets if len(each) >= SHORTEST))


def concealed(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _ISSUED.sub(HIDDEN, text)


def in_url(url: str) -> list[str]:
    """A URL's likely secrets: its password, its query values, and any part like a token."""
    found = [part for part in re.split(r"[/:@?&=#]", url) if _TOKEN.fullmatch(part)]
    with suppress(ValueError):
        parts = urlsplit(url)
        found += dict(parse_qsl(parts.query)).values()
        if password := parts.password:
            basic = b64encode(unquote(f"{parts.username}:{password}").encode()).decode()
            found += [password, unquote(password), basic]
    return [each for each in found if len(each) >= SHORTEST]


def in_settings() -> list[str]:
    found = [settings.SECRET_KEY]
    for database in settings.DATABASES.values():
        # A password equal to the user, like `postgres`, is a common word: hiding it reveals it.
        if (password := database.get("PASSWORD")) not in (None, database.get("USER")):
            found.append(password)
    return [str(each) for each in found if len(each) >= SHORTEST]
