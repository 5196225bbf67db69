"""Ways into the product.

On PostgreSQL a test arranges and checks as the tables' owner, who sees everything. The product
itself always runs as the plain role, under row-level security.
"""

import io
import json
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.contrib.messages import get_messages
from django.core.management import CommandError, call_command
from django.db import Error, connection, connections, transaction
from django.test import Client
from django.utils.text import slugify

from sweeps.declare.passes import find_sweep
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import PassSetting
from sweeps.runner import tasks
from tests.support.servers.postgres import APPLICATION


@contextmanager
def as_application():
    if connection.vendor != "postgresql":
        yield
        return
    options = connection.settings_dict["OPTIONS"]
    # A copy, so that a reconnection keeps the role and other threads do not get it.
    usual, connection.settings_dict = connection.settings_dict, dict(connection.settings_dict)
    connection.settings_dict["OPTIONS"] = options | {"assume_role": APPLICATION}
    connection.cursor().execute(f"SET ROLE {APPLICATION}")
    try:
        yield
    finally:
        connection.settings_dict = usual
        with suppress(Error):
            connection.cursor().execute("RESET ROLE")


class ApplicationClient(Client):
    def request(self, **request):
        with as_application():
            return super().request(**request)


def run(sweep="checkout", **plan):
    """One run; returns each pass's result by name."""
    with as_application():
        record = runs.run(Plan(find_sweep(sweep) if isinstance(sweep, str) else sweep, **plan))
    return {result.name: result for result in record.results.order_by("pk")}


def run_all(rounds=1, **plan):
    """Each commerce sweep in turn. No pass may crash."""
    for sweep in ["checkout", "reconciler", "fulfillment", "reservations"] * rounds:
        assert [each.note for each in run(sweep, **plan).values() if each.pass_failed] == []


def run_the_rest():
    for sweep in ("attention", "queries", "deliveries", "housekeeping"):
        run(sweep)


def serve(sweep="checkout"):
    """Do what the runner does when somebody has clicked."""
    with as_application():
        tasks.serve_requests(sweep if isinstance(sweep, str) else sweep.name)


def act(client, record, action, note="Because", **fields):
    """Submit one of a record's action forms. Returns what the person is told."""
    prefix = slugify(f"{record._meta.model_name} {record.pk} {action}")
    form = {f"{prefix}-{name}": value for name, value in fields.items()}
    form |= {"record": record.pk, "action": action, "note": note}
    return told(client, f"/records/{record._meta.label_lower}/act/", form)


def told(client, path, form):
    """Click, and return what the next page would say."""
    response = client.post(path, form)
    assert response.status_code == 302
    client.cookies.pop("messages", None)
    return " ".join(map(str, get_messages(response.wsgi_request)))


def counts(result):
    """A result's counts that are not zero."""
    return {name: n for name in result.COUNTS if (n := getattr(result, name))}


def tune(name, **overrides):
    PassSetting.objects.update_or_create(name=name, defaults=overrides)


@dataclass
class Ended:
    code: int
    out: str
    error: str = ""

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def manage(*arguments):
    out = io.StringIO()
    try:
        with as_application():
            call_command(*map(str, arguments), stdout=out)
    except CommandError as error:
        return Ended(error.returncode, out.getvalue(), str(error))
    return Ended(0, out.getvalue())


def import_bytes(content, *flags):
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        ended = manage("import_records", file.name, *flags)
    return Ended(ended.code, *(t.replace(file.name, "input") for t in (ended.out, ended.error)))


def try_import(records, *flags):
    return import_bytes("".join(json.dumps(each) + "\n" for each in records).encode(), *flags)


def load(*records, flags=()):
    ended = try_import(records, *flags)
    assert ended.code == 0, ended.error
    return ended


def export(*flags):
    ended = manage("export_records", *flags)
    assert ended.code == 0, ended.error
    return ended.records


def in_thread(function):
    """Start `function` on its own connection. Call the result to wait for its value."""
    outcome = []

    def body():
        try:
            outcome.append(function())
        finally:
            connections.close_all()

    def join():
        thread.join(60)
        assert outcome, "The other thread did not finish."
        return outcome[0]

    thread = threading.Thread(target=body)
    thread.start()
    return join


@contextmanager
def locked_elsewhere(rows):
    """Another transaction holds these rows."""
    taken, done = threading.Event(), threading.Event()

    @transaction.atomic
    def hold():
        assert list(rows.select_for_update())
        taken.set()
        return done.wait(60)

    join = in_thread(hold)
    assert taken.wait(10)
    try:
        yield
    finally:
        done.set()
        join()


def eventually(check, seconds=60):
    """Wait for a real process. The limit only keeps a failure from hanging."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (value := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause := min(pause * 1.5, 1))
    return value
