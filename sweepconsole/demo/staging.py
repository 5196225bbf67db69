"""What the demo can do from outside: import records, steer the sandbox, and ask for a run."""

import os
from typing import Any

import httpx

from sweepconsole.demo.shops import Record
from sweepconsole.transfer.importer import Importer
from sweepconsole.transfer.validation import validate
from sweeps import Context
from sweeps.declare.passes import pass_named
from sweeps.formats.base import Notes
from sweeps.models import Run
from sweeps.problems import Problem
from sweeps.scheduling import run_requests


def load(records: list[Record]) -> None:
    """As `import_records --update` does."""
    errors = Notes()
    source = validate((("demo", dict(record)) for record in records), None, errors)
    if errors.count or (errors := Importer(update=True).run(source).errors).count:
        raise Problem(errors.first[0])


def tell_sandbox(path: str, body: Record) -> Any:
    # Not from the settings: the process that starts the sandbox had loaded them before.
    sandbox = os.environ["ACCOUNTING_URL"].removesuffix("/accounting")
    answer = httpx.post(sandbox + path, json=body, trust_env=False, timeout=60)
    if answer.is_error:
        raise Problem(f"That could not be staged. {answer.json()['error']}")
    return answer.json()


def run_soon(pass_name: str, context: Context) -> None:
    """Spares the wait for the next scheduled run of the pass's sweep."""
    run_requests.file(pass_named(pass_name).sweep, Run.Trigger.CHANGE, Context(context.now))
