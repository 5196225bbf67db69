"""Call a remote pass's set-based steps directly, as the engine does for one batch."""

from contextlib import contextmanager
from dataclasses import replace

from django.db import connection
from django.utils import timezone

from sweeps import Context
from sweeps.db import scope
from sweeps.toolkit.passes import Answered
from tests.support.product import as_application


@contextmanager
def statements():
    """Collects the statements that are sent in the block."""
    sent = []

    def note(execute, sql, *arguments):
        sent.append(sql)
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        yield sent


class Batch:
    """The `rows` of one workspace, in id order. `counts` has each step's number of statements."""

    def __init__(self, steps, rows, now=None):
        self.steps, self.now, self.counts = steps, now or timezone.now(), []
        self.rows = rows.model.objects.filter(pk__in=[each.pk for each in rows]).order_by("pk")

    def prepare(self):
        self.calls = self._step(self.steps.prepare_all, list(self.rows.all()))
        return self.calls

    def settle(self, answer=lambda record: None):
        batch = [
            Answered(record, replace(call, asked_at=self.now), answer(record))
            for record, call in zip(self.rows.all(), self.calls, strict=True)
        ]
        return self._step(self.steps.settle_all, batch)

    def _step(self, step, batch):
        workspace_id = self.rows[0].workspace_id
        with as_application(), scope.within(workspace_id), statements() as sent:
            outcomes = step(batch, Context(self.now))
        self.counts.append(len(sent))
        return outcomes


def found(payment, status="succeeded", **more):
    """Accounting's answer about a payment of $40."""
    usual = {"id": f"pi_{payment.ref}", "amount": "40.00", "currency": "USD", "refunded": "0"}
    return usual | {"status": status} | more
