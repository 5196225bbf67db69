"""Attention in the JSON API. An item's key makes repeats harmless, with no idempotency key."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from attention import actions, models
from attention.actions.raising import Evidence
from attention.facts import causes
from attention.models.items import ItemStatus
from attention.models.kinds import Severity
from attention.records.items import Items
from attention.records.setup import Kinds
from attention.records.shapes import Target
from sweeps.toolkit.api import (
    LAX,
    Assignment,
    Body,
    Filter,
    Json,
    Listing,
    NewName,
    NewRecord,
    Request,
    Routes,
)
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Invalid, Problem
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import unknown


class ItemListing(Listing):
    key: Filter | None = None
    kind: Filter | None = Field(None, serialization_alias="kind__name")
    status: ItemStatus | None = None
    owner: Filter | None = None


class NewAttentionKind(NewRecord):
    EXAMPLE = {"name": "invoice_overdue", "severity": "warning"}
    TYPE = Kinds.name

    name: fields.Name
    severity: Annotated[Severity, LAX]


class NewAttentionItem(NewRecord):
    EXAMPLE = {"key": "invoice:7", "kind": "invoice_overdue", "title": "Chase invoice 7"}
    TYPE = Items.name

    key: NewName
    kind: fields.Name
    title: fields.Prose
    status: Literal["open"] = "open"
    details: fields.Text = ""
    audience: fields.Children[Target] = Field([], examples=[["role:operator"]])
    due_at: fields.Deadline | None = None
    expires_at: fields.Deadline | None = None
    seen_at: fields.Time | None = Field(
        None, description="When you saw it. If given, a repeated or stale report changes nothing."
    )


class Postponement(Body):
    EXAMPLE = {"due_at": "2099-03-01T09:30:00Z"}

    due_at: fields.Deadline | None = None
    expires_at: fields.Deadline | None = None


class ItemResolution(Body):
    EXAMPLE = {"resolution": "It was paid"}

    resolution: fields.Text = ""


items = Routes("Attention", Items())
kinds = Routes("Attention", Kinds())
kinds.add_list("/attention-kinds", "list_kinds")
items.add_list("/attention-items", "list_items", ItemListing, "Lists the latest item of each key.")


@kinds.post("/attention-kinds")
def ensure_kind(request: Request, body: NewAttentionKind) -> Json:
    """Creates the kind if it is new. An existing kind is not changed."""
    kind = actions.setup.ensure_kind(request.workspace, body.name, body.severity, request.context)
    return kinds.dump(request, kind)


@items.post("/attention-items")
def raise_item(request: Request, body: NewAttentionItem) -> Json:
    """Opens an item. If the key already has an open item, raises that item's `count` instead.

    A more severe kind or an earlier due time then upgrades the open item.
    """
    evidence = Evidence.of(body, _validated_kind(request, body))
    latest = locked(items.rows(request).filter(key=body.key))
    if not (body.seen_at and latest.filter(seen_at__gte=body.seen_at).exists()):
        actions.raising.raise_item(evidence, request.context)
    return items.show(request, items.one(request, body.key))


@items.post("/attention-items/{path:key}/postpone")
def postpone_item(request: Request, key: str, body: Postponement) -> Json:
    """Moves the due time or the expiry later. An earlier time is ignored."""
    queryset, _ = actions.items.lock_open_item(items.one(request, key))
    actions.editing.postpone(queryset, body.due_at, body.expires_at, request.context)
    return items.show(request, queryset)


@items.post("/attention-items/{path:key}/resolve")
def resolve_item(request: Request, key: str, body: ItemResolution = ItemResolution()) -> Json:  # noqa: B008
    """Resolves the item. An item that is already closed keeps its status.

    A flapping item gets `cleared_at` instead, and is resolved once it has stayed clear for an hour.
    """
    queryset = locked(items.one(request, key))
    if queryset.get().is_open:
        actions.items.lock_resolvable(queryset, request.context)
        actions.flapping.clear(
            queryset, body.resolution, replace(request.context, reason=body.resolution)
        )
    else:
        actions.editing.note_resolved_again(queryset, request.context.now)
    return items.show(request, queryset)


@items.post("/attention-items/{path:key}/assign")
def assign_item(request: Request, key: str, body: Assignment) -> Json:
    """Sets the open item's owner, who is told by email and also gets the key's later items."""
    queryset = items.one(request, key)
    actions.owning.assign(queryset, body.owner, request.context)
    return items.show(request, queryset)


@items.get("/attention-items/{path:key}")
def get_item(request: Request, key: str) -> Json:
    return items.show(request, items.one(request, key))


def _validated_kind(request: Request, body: NewAttentionItem) -> models.Kind:
    """Return the item's kind. Refuse a reserved key, or an unknown kind or responsibility."""
    if body.key.startswith(causes.KEY_PREFIX):
        raise Invalid("key", f"those that start with {causes.KEY_PREFIX} are reserved")
    try:
        known = actions.setup.responsibilities(request.workspace.pk)
        actions.setup.require_known(body.audience, known)
    except Problem as problem:
        raise Invalid("audience", str(problem)) from None
    if (kind := kinds.rows(request).filter(name=body.kind).first()) is None:
        names = kinds.rows(request).values_list("name", flat=True)
        raise Invalid("kind", unknown("kind", body.kind, names))
    return kind


ROUTES = (kinds, items)
