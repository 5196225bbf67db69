"""Hide known credentials in any text that is stored or logged, such as an error's message."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from django.conf import settings

HIDDEN = "[secret]"
SHORTEST = 8  # Hiding every "1" or "v2" in a URL would garble all messages.

# API tokens and webhooks' signing secrets, which are in the database and not in the settings.
_ISSUED = re.compile(r"swc_[\w-]{20,}|whsec_[\w+/=%]{20,}")
_TOKEN = re.compile(r"(?=.*[0-9A-Z])[^.]{16,}")  # Matches neither a host name nor plain words.
_WORD = re.compile(r"[A-Za-z]{,15}")

# Indexed by their start, so that hiding thousands of secrets takes no longer than hiding one.
_known: set[str] = set()
_lengths: dict[str, set[int]] = {}
_start_sizes: set[int] = set()


def conceal(*secrets: str) -> None:
    """Register secrets to hide, also in their URL-quoted, JSON and `repr` forms."""
    for secret in filter(None, secrets):
        quoted = quote(secret, safe="", errors="replace")
        for form in (secret, quoted, json.dumps(secret)[1:-1], repr(secret)[1:-1]):
            start = form[:SHORTEST]
            _known.add(form)
            _lengths.setdefault(start, set()).add(len(form))
            _start_sizes.add(len(start))


def conceal_stored(credential: str) -> None:
    """Register a workspace's credential, or if it is a URL, its secret parts.

    Short texts and plain words are left out, since hiding one would garble others' messages.
    """
    parts = in_url(credential) if "://" in credential else [credential]
    conceal(*(each for each in parts if len(each) >= SHORTEST and not _WORD.fullmatch(each)))


def concealed(text: str) -> str:
    parts, shown_from = [], 0
    for start, end in sorted(_find(text)):
        if start >= shown_from:  # Secrets that overlap are hidden as one.
            parts += [text[shown_from:start], HIDDEN]
        shown_from = max(shown_from, end)
    return _ISSUED.sub(HIDDEN, "".join([*parts, text[shown_from:]]))


def _find(text: str) -> Iterator[tuple[int, int]]:
    """Where each secret starts and ends. The sets are copied, as another thread may add to them."""
    for size in tuple(_start_sizes):
        for start in range(len(text) - size + 1):
            if lengths := _lengths.get(text[start : start + size]):
                ends = (start + length for length in tuple(lengths))
                yield from ((start, end) for end in ends if text[start:end] in _known)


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
    found = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    for database in settings.DATABASES.values():
        # A password equal to the user, like `postgres`, is a common word: hiding it reveals it.
        if (password := database.get("PASSWORD")) not in (None, database.get("USER")):
            found.append(password)
    return [str(each) for each in found if len(each) >= SHORTEST]
