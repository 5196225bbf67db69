"""A dry run: what a run would find, now or later. It stores nothing, and no pass makes a call."""

from dataclasses import dataclass, field
from datetime import datetime

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.engine.run.plan import Plan
from sweeps.engine.run.refreshing import Rehearsal
from sweeps.engine.run.survey import Survey
from sweeps.models import PassResult
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe

SAMPLE = 5


@dataclass(frozen=True)
class Preview:
    result: PassResult
    first: list[str] = field(default_factory=list)  # The refs of the oldest due records.


def preview(plan: Plan, at: datetime) -> list[Preview]:
    settings, rehearsal = CurrentSettings(), Rehearsal(plan)
    return [_preview_pass(each, settings.context(each, at), rehearsal) for each in plan.passes]


def _preview_pass(pass_: Pass, context: Context, rehearsal: Rehearsal) -> Preview:
    settings = CurrentSettings()
    try:
        with rehearsal.before(pass_, context, settings) as note, scope.all_workspaces():
            survey = Survey.take(pass_, context, settings, rehearsal.plan.only_workspace)
            oldest = selection.oldest_first(pass_, survey.records())
            first = oldest.values_list(pass_.record_type.ref_sql, flat=True)[:SAMPLE]
            result = survey.result()
            result.note = f"{result.note} {note}".strip()
            return Preview(result, list(first))
    except Exception as error:  # noqa: BLE001
        result = PassResult(pass_name=pass_.full_name, pass_failed=True, note=describe(error))
        result.status = PassResult.Status.FAILED
        return Preview(result)
