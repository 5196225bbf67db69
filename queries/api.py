"""Generations in the JSON API.

Writes take no idempotency key, because the responses stored for such keys would copy confidential
text. A generation's ref makes a repeated request harmless instead.
"""

from typing import Literal

from queries import actions
from queries.models import GenerationStatus
from queries.records import Generations
from sweeps.toolkit.api import Body, Filter, Json, NewName, NewRecord, Request, Routes
from sweeps.toolkit.formats import fields


class NewGeneration(NewRecord):
    EXAMPLE = {"ref": "q-1", "request": "Sales by month"}
    TYPE = Generations.name

    ref: NewName
    status: Literal["working"] = "working"
    request: fields.LongText
    created_at: fields.Time | None = None


class Outcome(Body):
    EXAMPLE = {"status": "succeeded", "outcome": "SELECT 1"}

    status: Literal["succeeded", "failed"]
    outcome: fields.LongText = ""


routes = Routes("Generations", Generations())
routes.add_list("/generations", "list_generations", ref=Filter, status=GenerationStatus)


@routes.post("/generations", 201)
def start_generation(request: Request, body: NewGeneration) -> Json:
    """The worker has five minutes to settle it. Repeating a `ref` and request changes nothing."""
    started = actions.start_generation(
        request.workspace, body.ref, body.request, request.context, at=body.created_at
    )
    return routes.dump(request, started)


@routes.post("/generations/{path:ref}/settle")
def settle_generation(request: Request, ref: str, body: Outcome) -> Json:
    """The first outcome is final. A worker that answers too late gets `generation_abandoned`."""
    queryset = routes.one(request, ref)
    actions.settle_generation(
        queryset, GenerationStatus(body.status), body.outcome, request.context
    )
    return routes.show(request, queryset)


@routes.get("/generations/{path:ref}")
def get_generation(request: Request, ref: str) -> Json:
    return routes.show(request, routes.one(request, ref))


ROUTES = (routes,)
