"""The API's operations on grants."""

from typing import Literal

from pydantic import Field

from commerce import actions, models
from commerce.api.idempotency import KeyedRoutes
from commerce.models.grants import GrantStatus
from commerce.records.grants import Grants
from sweeps.toolkit.api import Body, Filter, Json, NewName, NewRecord, Request
from sweeps.toolkit.errors import Invalid
from sweeps.toolkit.formats import fields


class NewGrant(NewRecord):
    EXAMPLE = {"ref": "g-1", "holder": "customer-7", "valid_until": "2099-03-01T09:30:00Z"}
    TYPE = "grant"

    ref: NewName
    status: Literal["active"] = "active"
    holder: fields.Text
    valid_until: fields.Deadline | None = Field(None, description="Omit it for a permanent grant.")
    sku: fields.Label = Field(
        "", description="Later purchases of this SKU start when this grant ends."
    )


class Renewal(Body):
    EXAMPLE = {"valid_until": "2099-03-01T09:30:00Z"}

    valid_until: fields.Deadline


routes = KeyedRoutes("Grants", Grants())
routes.add_list("/grants", "list_grants", ref=Filter, status=GrantStatus, holder=Filter)


@routes.post("/grants", 201)
def issue_grant(request: Request, body: NewGrant) -> Json:
    """Not needed for stock that has `grant_days`: fulfillment issues those grants."""
    grant = models.Grant(
        workspace=request.workspace,
        ref=body.ref,
        holder=body.holder,
        valid_until=body.valid_until,
        sku=body.sku,
    )
    actions.grants.issue_grant(grant, request.context)
    return routes.dump(request, grant)


@routes.post("/grants/{path:ref}/use")
def use_grant(request: Request, ref: str) -> Json:
    """Answers `grant_lapsed` after `valid_until`, even if no sweep has expired the grant yet."""
    this = routes.one(request, ref)
    actions.grants.use_grants(this, request.context)
    return routes.show(request, this)


@routes.post("/grants/{path:ref}/renew")
def renew_grant(request: Request, ref: str, body: Renewal) -> Json:
    """Also reactivates an expired grant. An active grant is never shortened."""
    this = routes.one(request, ref)
    if body.valid_until <= request.context.now:
        raise Invalid("valid_until", "has passed already")
    actions.grants.renew_grants(this, body.valid_until, request.context)
    return routes.show(request, this)


@routes.post("/grants/{path:ref}/expire")
def expire_grant(request: Request, ref: str) -> Json:
    """Ends the grant now."""
    this = routes.one(request, ref)
    actions.grants.expire_grants(this, request.context)
    return routes.show(request, this)


@routes.get("/grants/{path:ref}")
def get_grant(request: Request, ref: str) -> Json:
    return routes.show(request, routes.one(request, ref))
