"""How the demo acts on the product: import records, control the sandbox, and request a run."""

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
    """Import records, as `import_records --update` does."""
    errors = Notes()
    source = validate((("demo", dict(record)) for record in records), None, errors)
    if not errors.count:
        errors = Importer(update=True).run(source).errors
    if errors.count:
        raise Problem(errors.first[0])


def sandbox_url() -> str:
    # Django's settings were loaded before the sandbox started, so they lack its address.
    return os.environ.get("ACCOUNTING_URL", "").removesuffix("/accounting")


def tell_sandbox(path: str, body: Record, url: str = "") -> Any:
    answer = httpx.post((url or sandbox_url()) + path, json=body, trust_env=False, timeout=60)
    if answer.is_error:
        raise Problem(f"That could not be staged. {answer.json()['error']}")
    return answer.json()


def run_soon(pass_name: str, context: Context) -> None:
    """Request a run of the pass's sweep, so that the user need not wait for the schedule."""
    run_requests.file(pass_named(pass_name).sweep, Run.Trigger.CHANGE, Context(context.now))
