"""The models that apps have described with `register`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Model, Q, QuerySet

from sweeps.db.sql import Sql
from sweeps.declare.actions import Action
from sweeps.declare.context import Context
from sweeps.declare.record_types import RecordType

registered: dict[type[Model], RecordType] = {}


def register(
    model: type[Model],
    *,
    ref: str | Sql | None = None,
    workspace: str | None = None,
    search: Sequence[str] = (),
    value: tuple[str, str] | None = None,
    actions: Mapping[str, Action | Callable[[QuerySet[Any], Context], object]] | None = None,
    page: str | None = None,
    confidential: bool = False,
    waiting_for: Callable[[str, datetime], Q] | None = None,
    holding: Callable[[Any], Iterable[str]] | None = None,
    part_of: Sequence[str] = (),
) -> None:
    """Describe a model to the console. Without this, passes still work and show records by id.

    ref: the field or expression that people know a record by.
    workspace: the path to a foreign key to `Workspace`, or to a workspace's slug. The default
        is the model's own foreign key to `Workspace`, if it has one.
    search: more fields that the console's filter looks in.
    value: the fields that hold an amount (integer minor units, or a decimal) and its currency.
    actions: a record's buttons by label, each an `Action` or just its function.
    page: the name of the URL that lists these records, for the console's menu and search.
    confidential: a record's text must not outlive the record, so errors are stored redacted.
    waiting_for: given a username and the time, the records that the menu counts for that person.
    holding: given a record, phrases that describe what it has reserved, such as stock.
    part_of: paths to the records whose pages and timelines include this record, like its order.
    """
    buttons = {
        label: each if isinstance(each, Action) else Action(each)
        for label, each in (actions or {}).items()
    }
    registered[model] = RecordType(
        model,
        ref,
        workspace,
        search,
        value,
        buttons,
        page,
        confidential,
        waiting_for,
        holding,
        part_of,
    )


def record_type(model: type[Model]) -> RecordType:
    return registered.get(model) or _unregistered(model)


@cache
def _unregistered(model: type[Model]) -> RecordType:
    return RecordType(model)


def find_record_type(label: str) -> RecordType | None:
    """None if the label is empty, or its model has since been removed."""
    try:
        return record_type(apps.get_model(label))
    except (LookupError, ValueError):
        return None
