"""Declare API operations. Each runs in its token's workspace, and a write is one transaction."""

from collections.abc import Callable, Container
from functools import partial, wraps
from inspect import signature
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpResponse, JsonResponse
from django.utils import timezone
from ninja import Query, Router
from pydantic import create_model

from sweeps import Context
from sweeps.api.bodies import Reply
from sweeps.api.errors import Rejected
from sweeps.api.gate import Request, View
from sweeps.api.paging import Listing, page_of
from sweeps.db import retries, scope
from sweeps.declare.registry import record_type
from sweeps.formats.base import Format
from sweeps.formats.shapes import Shape
from sweeps.journal.redaction import redacted
from sweeps.problems import Invalid, Problem
from sweeps.text.escaping import escaped

M = TypeVar("M", bound=Model)
Json = dict[str, Any]
Operation = Callable[..., Json]
Decorator = Callable[[Operation], Operation]


class Routes(Generic[M]):
    """The operations on one type of record."""

    extra: Json = {}  # Added to the OpenAPI description of each write.

    def __init__(self, tag: str, format_: Format[M], reply: type[Shape] | None = None) -> None:
        """By default a reply is the exported record, and OpenAPI names it after its type."""
        name = format_.name.title().replace("_", "")
        self.router = Router(tags=[tag])
        self.format = format_
        self.reply = reply or create_model(name, __base__=(format_.shape, Reply))
        self.type = record_type(format_.model)

    def get(self, path: str) -> Decorator:
        return partial(self._add, "GET", path, {200: self.reply})

    def add_list(
        self, path: str, name: str, base: type[Listing] = Listing, doc: str = "", **columns: Any
    ) -> None:
        """Add the operation that lists the records. Each of `columns` is an optional filter."""
        optional: Json = {column: (type_ | None, None) for column, type_ in columns.items()}
        filters = create_model(base.__name__, __base__=base, **optional)

        def page(request: Request, listing: Listing) -> Json:
            rows, cursor = listing.take(self.rows(request))
            return {"data": [self.dump(request, row) for row in rows], "next_cursor": cursor}

        page.__name__, page.__doc__ = name, doc
        page.__annotations__["listing"] = Query[filters]
        self._add("GET", path, {200: page_of(self.reply)}, page)

    def post(self, path: str, status: int = 200, reply: type[Shape] | None = None) -> Decorator:
        return partial(self._add, "POST", path, {status: reply or self.reply})

    def rows(self, request: Request) -> QuerySet[M]:
        return self.format.rows().filter(workspace=request.workspace)

    def one(self, request: Request, name: object) -> QuerySet[M]:
        """A queryset of the one record with this name, as actions take it. Otherwise a 404."""
        field = self.format.named_by
        if escaped(str(name)) == str(name):  # Otherwise the database would refuse the query.
            found = self.rows(request).filter(**{field: name})
            if (pk := found.values_list("pk", flat=True).first()) is not None:
                return self.format.model._default_manager.filter(pk=pk)
        message = f"No {self.type.noun} here has the {field} {str(name)[:200]!r}."
        raise Rejected("not_found", message)

    def show(self, request: Request, this: QuerySet[M]) -> Json:
        return self.dump(request, self.format.rows().get(pk__in=this.values("pk")))

    def dump(self, request: Request, row: M) -> Json:
        return self.format.exported(row, request.workspace.slug)

    def write(self, request: Request, change: Callable[[], HttpResponse]) -> HttpResponse:
        """A hook for subclasses, called inside the write's transaction."""
        return change()

    def _add(self, method: str, path: str, response: dict[int, Any], body: Operation) -> Operation:
        [status] = response
        parameters = signature(body).parameters

        @wraps(body)
        def view(request: Request, **arguments: Any) -> HttpResponse:
            _refuse_extras(request, parameters)

            def answer() -> HttpResponse:
                request.context = Context(timezone.now(), actor=f"token:{request.token}")
                return JsonResponse(body(request, **arguments), status=status)

            serve = self._read if method == "GET" else self._write
            try:
                return retries.retry_transient(partial(serve, request, answer))
            except (Problem, retries.DatabaseUnavailable):
                raise
            except Exception as error:
                if self.type.confidential:  # The error's message may quote the record.
                    raise redacted(error, self.type) from None
                raise

        self.router.add_api_operation(
            path,
            [method],
            view,
            response=response,
            operation_id=body.__name__,
            summary=body.__name__.replace("_", " ").capitalize(),
            openapi_extra=self.extra if method == "POST" else None,
        )
        return body

    def _read(self, request: Request, answer: View) -> HttpResponse:
        with scope.for_request([request.workspace.pk]):
            return answer()

    def _write(self, request: Request, answer: View) -> HttpResponse:
        if not request.token.can_write:
            raise Rejected("read_only", f"The token {request.token.name!r} can only read.")
        with scope.within(request.workspace.pk):
            return self.write(request, answer)


def _refuse_extras(request: Request, parameters: Container[str]) -> None:
    """Refuse input that django-ninja would ignore, or `?dry_run=1` would make a real change."""
    for name, values in request.GET.lists():
        if "listing" not in parameters:
            raise Invalid(name[:80], "this operation takes no query parameters")
        if len(values) > 1:
            raise Invalid(name, "is given more than once")
    if "body" not in parameters and request.body.translate(None, b" \t\r\n") not in (b"", b"{}"):
        raise Invalid("", "this operation takes no body")
