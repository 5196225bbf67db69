"""Decide which records have a page in the console, and link to one by its type and key."""

from django.urls import reverse

from sweeps.declare.passes import all_passes
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import find_record_type, registered


def has_plain_page(type_: RecordType) -> bool:
    """Whether the type gets the generic page: a pass sweeps it, and its app has no pages."""
    with_pages = {each.model._meta.app_label for each in registered.values() if each.page}
    is_swept = any(pass_.due.model is type_.model for pass_ in all_passes())
    return is_swept and type_.model._meta.app_label not in {*with_pages, "sweeps", "django_q"}


def has_link(type_: RecordType) -> bool:
    is_ours = type_.model in registered or type_.model._meta.app_label == "sweeps"
    return has_plain_page(type_) or (is_ours and hasattr(type_.model, "get_absolute_url"))


def to_record(label: str, key: str) -> str:
    """The record's URL, or an empty string if it has no page."""
    type_ = find_record_type(label)
    if not (type_ and key and has_link(type_)):
        return ""
    return reverse("sweeps:record", args=[label], query={"key": key})
