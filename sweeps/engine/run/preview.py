"""A dry run: what a run would find, now or later. It writes nothing and calls no service."""

from dataclasses import dataclass, field
from datetime import datetime

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.engine.run.plan import Plan
from sweeps.engine.run.survey import Survey
from sweeps.models import PassResult, Workspace
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe

SAMPLE = 5


@dataclass(frozen=True)
class Preview:
    result: PassResult
    first: list[str] = field(default_factory=list)  # The refs of the oldest due records.


def preview(plan: Plan, at: datetime) -> list[Preview]:
    settings = CurrentSettings()
    return [
        _preview_pass(each, settings.context(each, at), plan.only_workspace) for each in plan.passes
    ]


def _preview_pass(pass_: Pass, context: Context, only: Workspace | None) -> Preview:
    try:
        with scope.all_workspaces():
            survey = Survey.take(pass_, context, CurrentSettings(), only)
            oldest = selection.oldest_first(pass_, survey.records())
            first = oldest.values_list(pass_.record_type.ref_sql, flat=True)[:SAMPLE]
            return Preview(survey.result(), list(first))
    except Exception as error:  # noqa: BLE001
        result = PassResult(pass_name=pass_.full_name, pass_failed=True, note=describe(error))
        result.status = PassResult.Status.FAILED
        return Preview(result)
