"""Bulk, each and watch passes: claim, test again, apply and conclude in one transaction."""

from typing import Any

from sweeps import exceptions
from sweeps.context import Context
from sweeps.engine import backoff
from sweeps.engine.breaker import Circuit
from sweeps.engine.job import Job, Tally


def attempt(job: Job, circuit: Circuit, workspace_id: int | None, keys: list[str]) -> Tally:
    def change(context: Context) -> Tally:
        refs = job.still_due(job.lock_records(workspace_id, keys), context)
        skipped = Tally(skipped=len(keys) - len(refs))
        if not refs:
            return skipped
        outcome = _apply(job, workspace_id, refs, context)
        return skipped + backoff.conclude(job, workspace_id, refs, outcome, context)

    tally = job.write(workspace_id, change)
    if tally.tried:
        circuit.answered(keys)
    return tally


def _apply(job: Job, workspace_id: int | None, refs: dict[str, str], context: Context) -> Any:
    pass_ = job.pass_
    records = pass_.record_type.records(refs)
    if pass_.kind == "bulk":
        return pass_.body(records, context)
    outcome = pass_.body(records.get(), context)
    if pass_.kind == "each":
        return outcome
    [(key, ref)] = refs.items()
    subject = job.subject(pass_.finding, workspace_id, key)
    message = str(outcome or pass_.summary or pass_.finding)
    exceptions.report(subject, message, context, ref=ref, severity=pass_.severity)
    return None
