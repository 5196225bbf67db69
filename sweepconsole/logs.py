"""Log formatters that hide secrets, escape control characters and prevent forged entries."""

import logging
import re
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from sweeps.text.escaping import storable
from sweeps.text.secrets import HIDDEN

LONGEST = 20_000

# Django logs the path of a request that fails, and these paths are credentials.
_LINKS = re.compile(r"(/accounts/(?:join|reset)/)[\w/-]+")


class Plain(logging.Formatter):
    """Indents an entry's later lines, so that logged text cannot look like a new entry."""

    def format(self, record: logging.LogRecord) -> str:
        return _loggable(super().format(record)).replace("\n", "\n    ")


class Json(JsonFormatter):
    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value if isinstance(value, int | float | None) else _loggable(str(value))
            for name, value in log_data.items()
        } | {"time": log_data["time"]}


def _loggable(text: str) -> str:
    return storable(_LINKS.sub(rf"\1{HIDDEN}", text), LONGEST)
