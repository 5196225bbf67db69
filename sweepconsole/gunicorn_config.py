"""The gunicorn settings of `serve` and `up`. `GUNICORN_CMD_ARGS` overrides any of them."""

import os
import signal
import threading
import time

from sweeps.runner.processes import is_orphaned

wsgi_app = "sweepconsole.wsgi"
workers = 2
threads = 4
limit_request_line = 8190  # Room for several refs that are percent-encoded throughout.
preload_app = True
graceful_timeout = 3
loglevel = "warning"
control_socket_disable = True


def when_ready(_: object) -> None:
    """Stop gunicorn if the command that started it is killed, so that the port is freed."""

    def watch() -> None:
        while not is_orphaned():
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
