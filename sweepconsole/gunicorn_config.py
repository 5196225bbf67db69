"""How `serve` and `up` run gunicorn. `GUNICORN_CMD_ARGS` overrides any of it."""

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
    """Stop if the command that started us is killed, instead of keeping its port."""

    def watch() -> None:
        while not is_orphaned():
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
