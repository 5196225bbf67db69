"""Turn EMAIL_URL into Django's mail settings, or say what is wrong with it."""

import os
import re
from email.utils import formataddr, parseaddr
from typing import Any, NoReturn
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from sweepconsole import environment, service_settings

VARIABLE = "EMAIL_URL"

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465, "smtps": 465}


def email() -> dict[str, Any]:
    if not (text := os.environ.get(VARIABLE, "").strip()):
        return {}
    try:
        url = urlsplit(text)
        where = _folder(url) if url.scheme == "file" else _server(url)
    except ValueError:
        _refuse(
            "must look like smtp+tls://user:password@host:587, with any special characters "
            f"percent-encoded. The schemes are {', '.join(_PORTS)} and file"
        )
    return {"EMAIL_IS_CONFIGURED": True, "DEFAULT_FROM_EMAIL": _sender(url), **where}


def _folder(url: SplitResult) -> dict[str, Any]:
    if url.netloc or not url.path.startswith("/"):
        _refuse("must name an absolute path, like file:///var/mail/sweeps")
    return {
        "EMAIL_BACKEND": "django.core.mail.backends.filebased.EmailBackend",
        "EMAIL_FILE_PATH": unquote(url.path),
    }


def _server(url: SplitResult) -> dict[str, Any]:
    if url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.fragment:
        raise ValueError
    url.hostname.encode("idna")
    user, password = unquote(url.username or ""), unquote(url.password or "")
    if bool(user) != bool(password) or not (user + password).isascii():
        _refuse("needs both a user and a password, in ASCII, or neither")
    return {
        "EMAIL_BACKEND": "attention.mail.backend.EmailBackend",
        "EMAIL_HOST": url.hostname,
        "EMAIL_PORT": url.port or _PORTS[url.scheme],
        "EMAIL_HOST_USER": user,
        "EMAIL_HOST_PASSWORD": password,
        "EMAIL_USE_TLS": url.scheme == "smtp+tls",
        "EMAIL_USE_SSL": url.scheme in ("smtp+ssl", "smtps"),
        "EMAIL_TIMEOUT": service_settings.timeout(),
    }


def _sender(url: SplitResult) -> str:
    public = environment.public_url()
    host = public.hostname if public and public.netloc[0] != "[" else "localhost"
    # Parsed by hand: a query string parser would read the + in ops+sweeps@example.com as a space.
    option, _, given = url.query.partition("=")
    if url.query and (option != "from" or "&" in given):
        _refuse("takes one option, ?from=ADDRESS. For encryption, use smtp+tls:// or smtp+ssl://")
    name, address = parseaddr(unquote(given) if url.query else f"sweepconsole@{host}")
    if not re.fullmatch(r"[!-?A-~]+@[A-Za-z0-9.-]+", address) or not name.isprintable():
        _refuse("has a `from` that is not an email address")
    return formataddr((name or "Sweep Console", address))


def _refuse(reason: str) -> NoReturn:
    # The message omits the value, which may contain a password.
    raise ImproperlyConfigured(f"{VARIABLE} {reason}.") from None
