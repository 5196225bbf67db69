"""The record that an address names by its type's label and its key."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404

from sweeps.declare.registry import find_record_type
from sweeps.text.escaping import escaped
from sweeps.views.kit.console import Console


def visible_record(console: Console, label: str, key: str) -> QuerySet[Any]:
    """A queryset of the one record, or none. It raises `Http404` if the address makes no sense."""
    if (type_ := find_record_type(label)) is None:
        raise Http404
    try:
        [pk] = type_.pks([escaped(key)])
    except ValidationError:
        raise Http404 from None
    return console.access.visible(type_.model._default_manager.filter(pk=pk))
