"""Turn environment variables into settings, or say which one is wrong."""

import csv
import os
import secrets
import tempfile
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from sweeps.http.rates import Rate


def home() -> Path:
    """The data folder, which is created if it is missing."""
    folder = _home()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"SWEEPCONSOLE_HOME: cannot use {folder}: {error}") from None
    return folder


def _home() -> Path:
    return Path(os.environ.get("SWEEPCONSOLE_HOME") or ".data").expanduser().absolute()


def secret_key() -> str:
    if key := os.environ.get("SECRET_KEY"):
        return key
    path = home() / "secret_key"
    try:
        if not path.exists():
            # Write a draft and then link it, so that two first starts get the same complete key.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(secrets.token_urlsafe(50), file=draft, flush=True)
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot keep the secret key in {path}: {error}") from None


def secret_key_fallbacks() -> list[str]:
    """Earlier keys: those in the variable, and each `secret_key.old*` in the data folder."""
    rows = csv.reader(
        os.environ.get("SECRET_KEY_FALLBACKS", "").splitlines(), skipinitialspace=True
    )
    keys = [key for row in rows for key in row]
    has_folder = os.access(_home(), os.R_OK)  # With SECRET_KEY and DATABASE_URL, none is needed.
    for path in sorted(_home().glob("secret_key.old*")) if has_folder else ():
        try:
            keys.append(path.read_text())
        except (OSError, UnicodeError) as error:
            raise ImproperlyConfigured(f"Cannot read the earlier key in {path}: {error}") from None
    return [key.strip() for key in keys if key.strip()]


def api_rate_limit() -> Rate | None:
    text = os.environ.get("API_RATE_LIMIT") or "6000/min"
    try:
        return None if text.strip().lower() == "off" else Rate.parse(text)
    except ValueError as error:
        raise ImproperlyConfigured(
            f"API_RATE_LIMIT must be off, or {error}, not {text!r}."
        ) from None


def database() -> dict[str, Any]:
    return postgresql("DATABASE_URL") or {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home() / "db.sqlite3",
        "CONN_MAX_AGE": 60,
        "OPTIONS": {
            "init_command": (
                "PRAGMA journal_mode=WAL;"
                # Otherwise a deleted generation's text would stay in the file's free pages.
                " PRAGMA secure_delete=ON;"
                " PRAGMA cache_size=-16000"  # 16 MB, so that a batch's pages are written once.
            ),
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
        },
    }


def postgresql(variable: str) -> dict[str, Any] | None:
    if not (url := os.environ.get(variable)):
        return None
    config: dict[str, Any] = {}
    with suppress(ValueError):
        config = dict(
            dj_database_url.parse(
                url, conn_max_age=60, conn_health_checks=True, disable_server_side_cursors=True
            )
        )
    if config.get("ENGINE") != "django.db.backends.postgresql" or not config["NAME"]:
        # The message omits the value, which may contain a password.
        raise ImproperlyConfigured(
            f"{variable} must look like postgres://user:password@host:5432/database, "
            "with any special characters percent-encoded."
        )
    config.setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
    return config


def public_url() -> SplitResult | None:
    if not (url := os.environ.get("SWEEPCONSOLE_URL")):
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.path in ("", "/"):
            return parts
    raise ImproperlyConfigured(
        f"SWEEPCONSOLE_URL must look like https://sweeps.example.com, with no path, not {url!r}."
    )


def trusted_proxies() -> list[IPv4Network | IPv6Network]:
    """We do not serve TLS, so an https address implies a proxy, by default on this host."""
    url = public_url()
    default = "127.0.0.1,::1" if url and url.scheme == "https" else ""
    listed = (os.environ.get("TRUSTED_PROXIES") or default).replace(",", " ").split()
    try:
        return [ip_network(each, strict=False) for each in listed]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"TRUSTED_PROXIES must list addresses or networks, like 10.0.0.0/24: {error}."
        ) from None
