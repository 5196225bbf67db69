"""Send one HTTP request, with limits on time and size. Errors never include the URL."""

import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache

import httpcore
import httpx
from django.utils import timezone

from sweeps.http import proxies
from sweeps.http.deadline import DeadlineBackend
from sweeps.outcomes import BadAnswer, CredentialRejected, Unavailable

LARGEST_BODY = 1_000_000
LONGEST_RETRY_AFTER = timedelta(hours=1)
LOOPBACK = ("127.0.0.1", "::1", "localhost")
KEEP_ALIVE_SECONDS = 5
UNWANTED_BODY_SECONDS = 0.1  # After this long, a new connection is cheaper than waiting.

_NETWORK_ERRORS = (
    httpcore.TimeoutException,
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.UnsupportedProtocol,
)


class Unreachable(Unavailable):
    """No connection was made, so nothing was sent."""


@dataclass(frozen=True)
class Reply:
    service: str
    status: int
    headers: Mapping[str, str]
    start: bytes  # The start of the body: reading stops just past `LARGEST_BODY`.

    @property
    def text(self) -> str:
        if len(self.start) > LARGEST_BODY:
            raise BadAnswer(f"{self.service} answered with more than {LARGEST_BODY:,} bytes.")
        return self.start.decode(errors="replace")

    @property
    def retry_after(self) -> timedelta | None:
        value = self.headers.get("retry-after", "")  # Seconds, or a date.
        with suppress(ValueError, TypeError, OverflowError):
            if value.isdecimal():
                return timedelta(seconds=min(int(value), LONGEST_RETRY_AFTER.total_seconds()))
            return min(parsedate_to_datetime(value) - timezone.now(), LONGEST_RETRY_AFTER)
        return None

    def unavailable(self, detail: str = "") -> Unavailable:
        error = CredentialRejected if self.status in (401, 403) else Unavailable
        message = f"{self.service} answered {self.status}{detail and ': '}{detail}".rstrip(".")
        return error(f"{message}.", retry_after=self.retry_after)


@cache
def _certificates() -> ssl.SSLContext:
    """Cached, because loading the certificates takes longer than a request."""
    return httpx.create_ssl_context()


@dataclass(frozen=True)
class _Connection:
    """A pool of one, since httpcore scans all of a pool's connections on each request."""

    pool: httpcore.ConnectionPool
    backend: DeadlineBackend


class Transport:
    """Requests to the host of `url`, from any number of threads. Each ends within `timeout`.

    A `guarded` one connects only to addresses that `targets` allows, and never through a proxy.
    """

    def __init__(self, service: str, url: str, timeout: float, *, guarded: bool = False) -> None:
        self.service = service
        self.url = httpx.URL(url)
        self.timeout = timeout
        self.guarded = guarded
        self.may_proxy = not guarded and self.url.host not in LOOPBACK
        self.idle: list[_Connection] = []

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: str | None,
        *,
        success_has_body: bool = True,
    ) -> Reply:
        request = self._request(method, url, headers, content)
        connection = self._connection()
        connection.backend.deadline = time.monotonic() + self.timeout
        try:
            with closing(connection.pool.handle_request(request)) as response:
                if success_has_body or not 200 <= response.status < 300:
                    body = _read(response)
                else:
                    body = b""
                    _discard_body(response, connection.backend)
        except _NETWORK_ERRORS as error:
            raise self._unavailable(error) from None
        finally:
            self.idle.append(connection)  # After a failure, its pool connects again.
        return Reply(self.service, response.status, httpx.Headers(response.headers), body)

    def close(self) -> None:
        while self.idle:
            self.idle.pop().pool.close()

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], content: str | None
    ) -> httpcore.Request:
        target, host, login = _parse(url)
        body = (content or "").encode()
        defaults = {"Host": host, "Accept": "*/*", "User-Agent": "Sweep Console"}
        required = {"Accept-Encoding": "identity"}  # Compression could hide a huge body.
        if login:
            required["Authorization"] = login
        if body or method in ("POST", "PUT", "PATCH"):
            required["Content-Length"] = str(len(body))
        by_name = {
            name.lower(): (name.encode("ascii"), value.encode("ascii"))
            for name, value in (*defaults.items(), *headers.items(), *required.items())
        }
        return httpcore.Request(method, target, headers=[*by_name.values()], content=body)

    def _connection(self) -> _Connection:
        with suppress(IndexError):
            return self.idle.pop()
        try:
            proxy = proxies.proxy_for(self.url) if self.may_proxy else None
        except proxies.UnreadableVariable as error:
            raise Unreachable(f"{self.service} cannot be reached: {error}") from None
        backend = DeadlineBackend(guarded=self.guarded)
        pool = httpcore.ConnectionPool(
            _certificates() if self.url.scheme == "https" or proxy else None,
            proxy=proxy,
            max_connections=1,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=backend,
        )
        return _Connection(pool, backend)

    def _unavailable(self, error: Exception) -> Unavailable:
        waited = f"{self.timeout:g} seconds"
        match error:
            case httpcore.ConnectTimeout():
                return Unreachable(f"{self.service} did not answer within {waited}.")
            case httpcore.ConnectError():
                return Unreachable(f"{self.service} cannot be reached: {error}.")
            case httpcore.TimeoutException():
                return Unavailable(f"{self.service} did not answer within {waited}.")
        return Unavailable(f"{self.service} dropped the connection without a whole answer.")


@lru_cache(maxsize=128)
def _parse(url: str) -> tuple[httpcore.URL, str, str]:
    """The target, the Host header, and the Authorization header for a password in the URL."""
    parts = httpx.URL(url)
    target = httpcore.URL(
        scheme=parts.raw_scheme, host=parts.raw_host, port=parts.port, target=parts.raw_path
    )
    login = b64encode(f"{parts.username}:{parts.password}".encode()).decode()
    return target, parts.netloc.decode(), f"Basic {login}" if parts.userinfo else ""


def _read(response: httpcore.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            break
    return bytes(body)


def _discard_body(response: httpcore.Response, backend: DeadlineBackend) -> None:
    """A connection can be reused only once the body is read. The call has succeeded either way."""
    backend.deadline = min(backend.deadline, time.monotonic() + UNWANTED_BODY_SECONDS)
    with suppress(*_NETWORK_ERRORS):
        _read(response)
