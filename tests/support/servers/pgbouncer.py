"""A throw-away PgBouncer in transaction mode, in front of a throw-away PostgreSQL."""

import os
import shutil
import subprocess

from tests.support.servers.postgres import APPLICATION, free_port

SETTINGS = """
[databases]
sweeps = host=127.0.0.1 port={server}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
; Far fewer than the clients, and taken in turn, so that nothing can rely on keeping its own.
default_pool_size = 12
server_round_robin = 1
server_login_retry = 1
log_connections = 0
log_disconnections = 0
"""


def binary():
    return shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


class PgBouncer:
    def __init__(self, server):
        self.server = server
        self.port = free_port()
        self.url = f"postgres://{APPLICATION}@127.0.0.1:{self.port}/sweeps"
        self.log = server.folder / "pgbouncer.log"

    def __enter__(self):
        users, self.settings = self.server.folder / "users", self.server.folder / "pgbouncer.ini"
        users.write_text(f'"{APPLICATION}" ""\n')
        text = SETTINGS.format(server=self.server.port, port=self.port, users=users)
        self.settings.write_text(text)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [binary(), self.settings],
                cwd="/",
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.server.user,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()
