"""A network backend for httpcore that ends a whole request at one deadline.

httpcore's own timeouts start again with each read, so they never stop a service that answers byte
by byte. Here, each step gets only the time that is left.
"""

import socket
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import httpcore

from sweeps.http import targets
from sweeps.problems import Problem

# httpcore restarts its timeout after a partial write. A writable socket takes this much at once.
WRITE_SIZE = 4096


class DeadlineBackend(httpcore.NetworkBackend):
    """Serves one request at a time. Set `deadline`, in `time.monotonic()`, before each."""

    deadline = 0.0

    def __init__(self, *, guarded: bool) -> None:
        self.resolve = _allowed_addresses if guarded else _addresses

    def seconds_left(self, error: type[Exception], at_most: float | None) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise error
        return left if at_most is None else min(left, at_most)

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        """A name's addresses share the time. The standard library would give each all of it."""

        def connect(address: str, share: float) -> httpcore.NetworkStream:
            seconds = self.seconds_left(httpcore.ConnectTimeout, timeout) * share
            stream = httpcore.SyncBackend().connect_tcp(
                address, port, seconds, local_address, socket_options
            )
            return _Stream(stream, self)

        *others, last = self.resolve(host, port)
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return connect(address, share=0.5)
        return connect(last, share=1)


def _addresses(host: str, port: int) -> list[str]:
    """The system's resolver cannot be interrupted, so only its own timeout ends a lookup."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError as error:
        raise httpcore.ConnectError(error) from None
    return [str(address[0]) for *_, address in found]


def _allowed_addresses(host: str, port: int) -> list[str]:
    try:
        return targets.addresses(host)
    except Problem as problem:
        raise httpcore.ConnectError(str(problem).rstrip(".")) from None


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream, backend: DeadlineBackend) -> None:
        self.stream = stream
        self.backend = backend

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self.stream.read(max_bytes, self.backend.seconds_left(httpcore.ReadTimeout, timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), WRITE_SIZE):
            seconds = self.backend.seconds_left(httpcore.WriteTimeout, timeout)
            self.stream.write(buffer[start : start + WRITE_SIZE], seconds)

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        """Python's `ssl` applies the timeout to the whole handshake."""
        try:
            seconds = self.backend.seconds_left(httpcore.ConnectTimeout, timeout)
        except httpcore.ConnectTimeout:
            self.close()  # httpcore does not own the socket until the handshake is done.
            raise
        return _Stream(self.stream.start_tls(ssl_context, server_hostname, seconds), self.backend)

    def close(self) -> None:
        self.stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self.stream.get_extra_info(info)
