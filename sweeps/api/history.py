"""The API's operations on exceptions and events."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from ninja import Path
from pydantic import Field

from sweeps.actions import exception_actions
from sweeps.api.bodies import Assignment, Body, Reply
from sweeps.api.gate import Request
from sweeps.api.paging import Filter, Listing
from sweeps.api.routes import Json, Routes
from sweeps.formats import history
from sweeps.formats.fields import Prose, Time
from sweeps.models import Severity

Id = Annotated[int, Path(ge=1, lt=2**63)]


class ExceptionReply(history.ExceptionRecord, Reply):
    pass


class Resolved(ExceptionReply):
    still_due: bool = Field(description="If so, the next run tries the record again.")


exceptions = Routes("Exceptions and events", history.Exceptions(), ExceptionReply)
events = Routes("Exceptions and events", history.Events())


class _AboutRecords(Listing):
    kind: Filter | None = None
    record_type: Filter | None = Field(None, examples=["order"])
    record_ref: Filter | None = None

    def filters(self) -> dict[str, Any]:
        filters = super().filters()
        if (noun := filters.pop("record_type", None)) is not None:
            filters["record_type__endswith"] = history.label_ending(noun)
        return filters


class ExceptionListing(_AboutRecords):
    status: Literal["open", "closed"] | None = None
    severity: Severity | None = None
    owner: Filter | None = Field(None, exclude=True)

    def take(self, rows: Any) -> tuple[list[Any], str | None]:
        return super().take(rows if self.owner is None else rows.owned_by(self.owner))

    def filters(self) -> dict[str, Any]:
        filters = super().filters()
        if status := filters.pop("status", None):
            filters["closed_at__isnull"] = status == "open"
        return filters


class EventListing(_AboutRecords):
    since: Time | None = Field(None, serialization_alias="at__gte")


class Resolution(Body):
    EXAMPLE = {"reason": "Refunded at the bank"}

    reason: Prose


exceptions.add_list("/exceptions", "list_exceptions", ExceptionListing)
events.add_list(
    "/events",
    "list_events",
    EventListing,
    "An event can commit after one with a higher id. To poll, overlap with `since`.",
)


@exceptions.get("/exceptions/{id}")
def get_exception(request: Request, id: Id) -> Json:
    return exceptions.show(request, exceptions.one(request, id))


@exceptions.post("/exceptions/{id}/retry", 202)
def retry_exception(request: Request, id: Id) -> Json:
    """Asks the runner to try the record now. The exception closes if that succeeds."""
    this = exceptions.one(request, id)
    exception_actions.retry(this.get(), request.context)
    return exceptions.show(request, this)


@exceptions.post("/exceptions/{id}/resolve", reply=Resolved)
def resolve_exception(request: Request, id: Id, body: Resolution) -> Json:
    """Closes the exception and unparks its record, unless the record still matches a watch.

    For a `refund_due` or `refund_failed`, this writes the amount off.
    """
    this = exceptions.one(request, id)
    still_due = exception_actions.resolve(this.get(), replace(request.context, reason=body.reason))
    return exceptions.show(request, this) | {"still_due": still_due}


@exceptions.post("/exceptions/{id}/assign")
def assign_exception(request: Request, id: Id, body: Assignment) -> Json:
    """Sets the owner of every open exception with this one's cause, and of their attention item."""
    this = exceptions.one(request, id)
    exception_actions.assign(this.get(), body.owner, request.context)
    return exceptions.show(request, this)


@events.get("/events/{id}")
def get_event(request: Request, id: Id) -> Json:
    return events.show(request, events.one(request, id))


ROUTES = (exceptions, events)
