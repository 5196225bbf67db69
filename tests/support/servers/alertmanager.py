"""A throw-away Alertmanager on loopback, with clustering off. It notifies one webhook at once."""

import json
import subprocess
from contextlib import suppress

import httpx

from tests.support.product import eventually
from tests.support.programs import alertmanager
from tests.support.servers.postgres import free_port


class Alertmanager:
    def __init__(self, folder, webhook):
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        route = {"receiver": "all", "group_wait": "0s", "group_interval": "1s"}
        receiver = {"name": "all", "webhook_configs": [{"url": webhook, "send_resolved": True}]}
        (folder / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        arguments = [
            f"--config.file={self.folder / 'config.yml'}",
            f"--storage.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]
        self.process = subprocess.Popen([alertmanager(), *arguments])
        eventually(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def firing(self):
        return self._get("/api/v2/alerts").json()

    def _is_ready(self):
        assert self.process.poll() is None, "Alertmanager has exited."
        with suppress(httpx.TransportError):
            return self._get("/-/ready").is_success

    def _get(self, path):
        return httpx.get(f"http://{self.address}{path}", trust_env=False)
