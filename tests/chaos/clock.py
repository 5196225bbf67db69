"""Waiting and threads, such that Ctrl-C or one thread's failure ends them all."""

import threading
import time
from datetime import UTC, datetime, timedelta


class Stopped(Exception):
    pass


def in_seconds(count):
    return (datetime.now(UTC) + timedelta(seconds=count)).isoformat()


def now():
    return in_seconds(0)


class Clock:
    def __init__(self):
        self.stopping = threading.Event()
        self.branches = []
        self.threads = []
        self.failure = None

    def branch(self):
        """A clock that stops with this one, and can also be stopped alone."""
        self.branches.append(branch := Clock())
        if self.stopping.is_set():
            branch.stop()
        return branch

    def stop(self):
        self.stopping.set()
        for branch in self.branches:
            branch.stop()

    def sleep(self, seconds):
        if self.stopping.wait(max(seconds, 0)):
            raise self.failure or Stopped

    def until(self, check, seconds, every=0.2):
        """The check's first true value, or its last false one."""
        deadline = time.monotonic() + seconds
        while not (value := check()) and time.monotonic() < deadline:
            self.sleep(every)
        return value

    def spawn(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except Stopped:
                pass
            except Exception as error:  # noqa: BLE001
                self.failure = self.failure or error
                self.stop()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self.threads.append(thread)
        return thread

    def limit(self, seconds):
        def run_out():
            self.sleep(seconds)
            raise TimeoutError(f"The round was still going after {seconds} seconds.")

        self.spawn(run_out)

    def finish(self):
        self.stop()
        for thread in self.threads:
            thread.join()
