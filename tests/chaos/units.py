"""The product's commands, kept running as systemd's `Restart=always` would, and their children.

Unlike systemd, nothing here clears up after a command that dies. That is left to the product.
"""

from contextlib import suppress

import psutil

RESTART_SECONDS = 1


class Unit:
    def __init__(self, installation, name, *arguments):
        self.name = name
        self.launch = lambda: installation.start(*arguments, log=name)
        self.process = self.launch()
        self.held_down = False

    def keep_running(self, clock):
        while True:
            has_exited = self.process.poll() is not None
            clock.sleep(RESTART_SECONDS if has_exited else 0.2)
            if has_exited and not self.held_down:
                self.process = self.launch()

    def generations(self):
        """The command, its children and so on, for as far as they have started."""
        found, process = [], self.process
        with suppress(psutil.Error):
            level = [psutil.Process(process.pid)] if process.poll() is None else []
            while level := [each for each in level if is_alive(each)]:
                found.append(sorted(level, key=lambda each: (each.create_time(), each.pid)))
                level = level[0].children() if len(level) == 1 else []
        return found

    def family(self):
        with suppress(psutil.Error):
            main = psutil.Process(self.process.pid)
            return [main, *main.children(recursive=True)]
        return []


class Web(Unit):
    def roles(self):
        roles = ("serve command", "gunicorn master", "gunicorn worker")
        return dict(zip(roles, self.generations(), strict=False))


class Runner(Unit):
    """django-q2's processes all look alike, so they are told apart by the order of their birth."""

    BIRTH_ORDER = ("worker", "monitor", "pusher")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sentinel, self.known = None, {}

    def roles(self):
        """Empty, unless its cluster is whole."""
        with suppress(psutil.Error, ValueError, IndexError):
            supervisor, [leader], [sentinel], children = self.generations()
            if sentinel != self.sentinel:
                self.sentinel, self.known = sentinel, {}
            vacant = ["worker"] * int(leader.cmdline()[-1]) + ["monitor", "pusher"]
            known = {each: self.known[each] for each in children if each in self.known}
            for role in known.values():
                vacant.remove(role)
            newborn = [each for each in children if each not in known]
            self.known = known | dict(zip(newborn, vacant, strict=True))
            return {
                "supervisor": supervisor,
                "cluster leader": [leader],
                "sentinel": [sentinel],
                **{
                    role: [each for each in children if self.known[each] == role]
                    for role in self.BIRTH_ORDER
                },
            }
        return {}


def is_alive(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def is_stopped(process):
    with suppress(psutil.Error):
        return process.status() == psutil.STATUS_STOPPED
    return False


def is_in_a_run(worker):
    """Beside its own thread and its queue's, a worker has one only while it renews a lock."""
    with suppress(psutil.Error):
        return worker.num_threads() > 2 and not is_stopped(worker)
    return False


def is_connected(process, port):
    with suppress(psutil.Error):
        return any(each.raddr and each.raddr.port == port for each in process.net_connections())
    return False


def send(process, number):
    """False if it had gone already. psutil refuses to signal a stranger who has its id now."""
    with suppress(psutil.NoSuchProcess):
        process.send_signal(number)
        return True
    return False
