"""Send one HTTP request, with limits on time and size. Errors never include the URL."""

import ssl
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from urllib.parse import urlsplit

import httpx
from django.utils import timezone

from sweeps.outcomes import BadAnswer, CredentialRejected, Unavailable

LARGEST_BODY = 1_000_000
LONGEST_RETRY_AFTER = timedelta(hours=1)
LOOPBACK = ("127.0.0.1", "::1", "localhost")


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


class Transport:
    """With `pinned`, `send` takes a URL with an IP address, and TLS verifies `url`'s host name."""

    def __init__(self, service: str, url: str, timeout: float, *, pinned: bool = False) -> None:
        self.service = service
        self.timeout = timeout
        self.connect_timeout = timeout / 3 if pinned else timeout  # Leave time to try other IPs.
        self.may_proxy = not pinned and urlsplit(url).hostname not in LOOPBACK
        self.extensions = {"sni_hostname": httpx.URL(url).raw_host.decode()} if pinned else {}
        # Each request needs its own client, because a timeout closes that client.
        self.idle: list[httpx.Client] = []

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: str | None,
        *,
        success_has_body: bool = True,
    ) -> Reply:
        client = self._client()
        # httpx's timeout is per read, so it never stops a service that answers byte by byte.
        watchdog = threading.Timer(self.timeout, client.close)
        watchdog.daemon = True
        watchdog.start()
        plain = {**headers, "Accept-Encoding": "identity"}  # Compression could hide a huge body.
        try:
            with client.stream(
                method, url, headers=plain, content=content, extensions=self.extensions
            ) as response:
                wanted = success_has_body or not response.is_success
                body = _read(response) if wanted else b""
        except httpx.TransportError as error:
            if isinstance(error, httpx.ConnectTimeout):
                waited = f"{self.connect_timeout:g} seconds"
                raise Unreachable(f"{self.service} did not answer within {waited}.") from None
            if client.is_closed or isinstance(error, httpx.TimeoutException):
                what_happened = f"did not answer within {self.timeout:g} seconds"
            elif isinstance(error, httpx.ConnectError):
                raise Unreachable(f"{self.service} cannot be reached: {error}.") from None
            else:
                what_happened = "dropped the connection without a whole answer"
            raise Unavailable(f"{self.service} {what_happened}.") from None
        finally:
            watchdog.cancel()
            watchdog.join()
            if not client.is_closed:
                self.idle.append(client)
        return Reply(self.service, response.status_code, response.headers, body)

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def _client(self) -> httpx.Client:
        with suppress(IndexError):
            return self.idle.pop()
        return httpx.Client(
            timeout=httpx.Timeout(self.timeout, connect=self.connect_timeout),
            trust_env=self.may_proxy,
            verify=_certificates(),
        )


def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > LARGEST_BODY:
            break
    return bytes(body)
