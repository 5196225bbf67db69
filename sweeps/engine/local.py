"""Bulk, each and watch passes: lock, test again, apply and store the outcome in one transaction."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

from sweeps.declare.context import Allowance, Context
from sweeps.declare.passes import Pass
from sweeps.engine import backoff, claims
from sweeps.engine.isolation import Isolation
from sweeps.engine.job import Job, Tally
from sweeps.journal import exceptions
from sweeps.outcomes import Later


def attempt(isolation: Isolation, keys: list[str]) -> None:
    job, workspace_id = isolation.job, isolation.lane.workspace_id

    def change(context: Context) -> tuple[Tally, Allowance]:
        allowance = Allowance(job.workspace_limit, job.used[workspace_id])
        context = replace(context, allowance=allowance)
        locked = claims.lock(job.pass_, workspace_id, keys)
        refs = claims.still_due(job.pass_, locked, context)
        tally = Tally(skipped=len(keys) - len(refs))
        outcome = _apply(job, workspace_id, refs, context) if refs else None
        if allowance.ran_out:
            still_due = claims.still_due(job.pass_, locked, context)
            refs = {key: ref for key, ref in refs.items() if key not in still_due}
        if refs and isinstance(outcome, Later):
            tally += backoff.put_off(job, workspace_id, dict.fromkeys(refs, outcome), context)
        elif refs:
            tally += backoff.finish(
                job, workspace_id, refs, {} if context.events else refs, context
            )
        return tally, allowance

    tally, allowance = job.write(workspace_id, change)
    job.used[workspace_id] = allowance.used
    if tally.tried:
        isolation.breakers.note_answer(job, isolation.lane, time.monotonic())
    isolation.count(keys, tally)


def _apply(job: Job, workspace_id: int | None, refs: dict[str, str], context: Context) -> Any:
    pass_ = job.pass_
    if pass_.kind == "bulk":
        return pass_.body(pass_.record_type.records(refs), context)
    if pass_.in_bulk:
        return _report_all(pass_, refs, context)
    outcome = pass_.body(claims.fetch(pass_, *refs), context)
    if pass_.kind == "each":
        return outcome
    [(key, ref)] = refs.items()
    subject = job.subject(pass_.exception_kind, workspace_id, key)
    message = str(outcome or pass_.summary or pass_.exception_kind)
    exceptions.report(subject, message, context, ref=ref, severity=pass_.severity)
    return None


def _report_all(watch: Pass, refs: dict[str, str], context: Context) -> None:
    keys_by_text = defaultdict(list)
    for key, record in zip(refs, claims.fetch_all(watch, refs), strict=True):
        keys_by_text[str(watch.body(record, context))].append(key)
    for text, keys in keys_by_text.items():
        records, kind = watch.record_type.records(keys), watch.exception_kind
        exceptions.open_for(
            records, kind, text, context, severity=watch.severity, pass_name=watch.full_name
        )
