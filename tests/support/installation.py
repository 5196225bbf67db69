"""The product as real processes, started the way a user starts them."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import psutil
from django.conf import settings
from django.db import connection

from tests.support.product import Ended, eventually
from tests.support.servers.postgres import APPLICATION

MANAGE = [sys.executable, os.path.abspath("manage.py")]  # noqa: PTH100
OURS = ("DATABASE_", "SWEEPCONSOLE_", "DJANGO_")  # The test settings unset the services.


def shared_database():
    """The environment that gives a process the test's own database, as the plain role."""
    env = {"SWEEPCONSOLE_HOME": settings.HOME}
    if connection.vendor == "postgresql":
        env["DATABASE_URL"] = "postgres://{}@{HOST}:{PORT}/{NAME}".format(
            APPLICATION, **connection.settings_dict
        )
    return env


class Installation:
    def __init__(self, folder, env, command=MANAGE):
        self.folder = folder
        self.command = command
        self.mark = str(uuid4())  # Inherited by every descendant, so that none can hide.
        inherited = {name: v for name, v in os.environ.items() if not name.startswith(OURS)}
        self.env = inherited | env | {"TEST_INSTALLATION": self.mark}

    def manage(self, *arguments, stdin="", **env):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return Ended(done.returncode, done.stdout, done.stderr)

    def start(self, *arguments, log=None):
        log = self.folder / f"{log or uuid4()}.log"
        with log.open("a") as file:
            process = subprocess.Popen(
                [*self.command, *map(str, arguments)],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.output = log.read_text
        return process

    def up(self, *arguments, command="up"):
        process = self.start(command, "--port", 0, *arguments)
        eventually(lambda: "Stop with" in process.output() or process.poll() is not None)
        assert process.poll() is None, process.output()
        process.url = re.search(r"is at (\S+)/", process.output())[1]
        password = re.search(r"Password: (\S+)", process.output())
        process.password = password and password[1]
        return process

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_INSTALLATION") == self.mark:
                    found.append(process)
        return found

    def close(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)


def status(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
            return response.status
    except HTTPError as error:
        return error.code
