"""Run the actions that a model registered. Each is audited, with the person's reason."""

from typing import Any, Literal, TypeAlias

from django.db.models import Q, QuerySet

from sweeps.actions.settling import closing_exceptions
from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.registry import find_record_type, record_type, registered
from sweeps.journal import events
from sweeps.models import SweepException, Workspace
from sweeps.problems import Problem

Role: TypeAlias = Literal["retries", "approves", "writes_off"]  # The fields of `Action`.


def perform(record: QuerySet[Any], label: str, context: Context, **given: Any) -> str:
    """Run an action on a queryset of one record, and return what to tell the person."""
    type_ = record_type(record.model)
    if (found := record.values_list("pk", type_.workspace_sql).first()) is None:
        raise Problem("The record no longer exists.")
    pk, workspace_id = found
    record = type_.model._default_manager.filter(pk=pk)
    require_live(workspace_id)
    action = type_.actions[label]
    with scope.within(workspace_id):
        require_applicable(record, label)
        with closing_exceptions(record, label, context):
            events.record(record, "operator.acted", context, {"action": label})
            message = action.run(record, context, **given)
    return message if isinstance(message, str) else f"{label}: done."


def require_live(workspace_id: int | None) -> None:
    if workspace_id and Workspace.objects.filter(pk=workspace_id, observing=True).exists():
        raise Problem("Its workspace is observing, so nothing may be changed from here.")


def applies(record: QuerySet[Any], label: str) -> bool:
    return record.filter(record_type(record.model).actions[label].when).exists()


def require_applicable(record: QuerySet[Any], label: str) -> None:
    if not applies(record, label):
        noun = record_type(record.model).noun
        raise Problem(f"“{label}” no longer applies to this {noun}: it has changed.")


def label_for(exception: SweepException, role: Role) -> str | None:
    """The label of the action that has this role for the exception, if there is one."""
    type_ = find_record_type(exception.record_type)
    actions = type_.actions.items() if type_ else ()
    return next((label for label, each in actions if exception.kind in getattr(each, role)), None)


def having(role: Role) -> Q:
    """Matches the exceptions for which some action has this role."""
    found = Q(pk__in=[])
    for type_ in registered.values():
        if kinds := [kind for action in type_.actions.values() for kind in getattr(action, role)]:
            found |= Q(record_type=type_.label, kind__in=kinds)
    return found
