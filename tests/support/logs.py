import io
import logging.config
from contextlib import contextmanager

from sweepconsole import monitoring_settings


@contextmanager
def logged(log_format, monkeypatch):
    """What a process with this `LOG_FORMAT` would write to standard error."""
    monkeypatch.setenv("LOG_FORMAT", log_format)
    config = logging.config.DictConfigurator(monitoring_settings.logging())
    handler = logging.StreamHandler(written := io.StringIO())
    handler.setFormatter(config.configure_formatter(config.config["formatters"][log_format]))
    logging.root.addHandler(handler)
    try:
        yield written
    finally:
        logging.root.removeHandler(handler)
