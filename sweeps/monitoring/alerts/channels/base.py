from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta
from hashlib import sha256
from typing import Any, ClassVar

from sweeps.models import Severity
from sweeps.monitoring.alerts.channels import posting
from sweeps.monitoring.alerts.messages import Message

SOURCE = "Sweep Console"


@dataclass(repr=False)
class Channel(ABC):
    """How to send to one URL."""

    url: str
    is_guarded: bool  # A person entered the URL, so it must not reach a private address.
    plugin: Any = field(default=None)  # Apprise's reading of the URL, if it has one.

    is_pager: ClassVar[bool] = False  # It keeps an incident open until that is resolved.
    repeat_every: ClassVar[timedelta | None] = None

    @property
    def service(self) -> str:
        return str(self.plugin.service_name) if self.plugin else type(self).__name__

    @abstractmethod
    def send(self, message: Message) -> None:
        """Raise `Unavailable` unless the service has accepted the message."""

    def former_key(self, title: str) -> str:
        """The key under which version 0.1 opened an incident with this title, if it had one."""
        return ""

    def post(self, url: str, payload: Any, **headers: str) -> None:
        posting.post(url, payload, headers, is_guarded=self.is_guarded)


def notify_type(message: Message) -> str:
    """In Apprise's terms."""
    if message["status"] == "cleared":
        return "success"
    return "failure" if message["severity"] == Severity.ERROR else message["severity"]


def urgency(message: Message) -> str:
    """As PagerDuty and Prometheus name it."""
    return "critical" if message["severity"] == Severity.ERROR else message["severity"]


def apprise_key(fixed: str | None, action: str, title: str) -> str:
    """The key that Apprise gives an incident by itself."""
    return fixed or (sha256(title.encode()).hexdigest() if action == "map" else "")
